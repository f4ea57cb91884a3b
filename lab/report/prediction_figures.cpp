#include "lab/report/prediction_figures.hpp"

#include <cmath>

#include "lab/charts/chart.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::reporting {
namespace {

using namespace charts;

std::string failure_text(double rate) {
  return std::isnan(rate) ? "at none of these rates" : "at a rate of " + short_number(rate);
}

std::string sentences_of(const Json& ladder) {
  std::string text = fmt::format(
      "{}: the next size up, of width {} and {} parameters in its blocks, should pass a logit of "
      "10,000 {}.",
      ladder.value("name", ""), short_number(number_entry(ladder, "width")),
      short_number(number_entry(ladder, "parameters")),
      failure_text(number_entry(ladder, "failing_lr")));
  if (!ladder.contains("left_out")) return text + " A third size is needed to check the fit.";
  const Json& check = ladder["left_out"];
  return text + fmt::format(
                    " Fitted without the largest size, it foretells that size's logits within a "
                    "factor of {}, and its failure {}; it failed {}.",
                    short_number(number_entry(check, "worst_factor")),
                    failure_text(number_entry(check, "predicted_failing_lr")),
                    failure_text(number_entry(check, "measured_failing_lr")));
}

}  // namespace

Prediction draw_prediction(const Json& ladder) {
  const std::string name = shortened(ladder.value("name", ""), 200, 1);
  const Quantity logit = {"max logit", "max_logit", Scale::log};
  Chart sizes = {
      {"max_logit_against_size", "Max logit against size: " + name,
       "The geometric mean over seeds. A dotted line is the fit, and ends at the next size up."},
      "rate",
      {"parameters in the blocks", "parameters", Scale::log},
      logit};
  sizes.bound = "fit";
  Chart check = {{"left_out_size", "The largest size, left out: " + name,
                  "Its max logit, and what a fit to the smaller sizes foretells."},
                 "series",
                 {"peak learning rate", "lr", Scale::log},
                 logit,
                 {{"measured", 0}, {"foretold", 1}}};
  for (const Json& entry : ladder.at("rates")) {
    if (sizes.series.size() >= most_series) break;
    const double rate = number_entry(entry, "lr");
    Series measured = {"lr " + csv_number(rate), sizes.series.size() / 2}, fit = measured;
    fit.is_bound = true;
    for (const Json& point : entry.at("measured")) {
      measured.points.push_back(
          {number_entry(point, "parameters"), number_entry(point, "max_logit")});
      fit.points.push_back({number_entry(point, "parameters"), number_entry(point, "fit")});
    }
    fit.points.push_back({number_entry(ladder, "parameters"), number_entry(entry, "max_logit")});
    sizes.series.insert(sizes.series.end(), {measured, fit});
    if (!entry.contains("left_out")) continue;
    check.series[0].points.push_back({rate, number_entry(entry["left_out"], "measured")});
    check.series[1].points.push_back({rate, number_entry(entry["left_out"], "predicted")});
  }
  Prediction drawn = {sentences_of(ladder), {}};
  for (const Chart& chart : {sizes, check}) {
    for (const Series& series : chart.series) {
      for (const Point& point : series.points)
        require(point.x > 0, "a prediction's sizes and rates must be above 0");
    }
    if (!chart.series.empty() && !chart.series[0].points.empty())
      drawn.figures.push_back(draw_lines(chart));
  }
  return drawn;
}

}  // namespace clearhead::reporting
