#include "lab/records/prediction.hpp"

#include <cmath>
#include <numeric>

namespace clearhead {
namespace {

using Points = std::map<double, double>;

struct Ladder {
  std::map<double, Points> by_rate;  // the max logit, by parameters
  Points widths;
  const SweepVariant* first = nullptr;
};

// The geometric mean over the seeds that finished.
void add_size(const SweepVariant& variant, Ladder& ladder) {
  if (ladder.first == nullptr) ladder.first = &variant;
  for (const auto& [rate, runs] : variant.runs) {
    std::vector<double> logarithms;
    for (const RunResult* run : runs) {
      if (run->status == "finished" && run->max_logit > 0)
        logarithms.push_back(std::log(run->max_logit));
    }
    if (logarithms.empty() || !(variant.block_parameters > 0)) continue;
    ladder.by_rate[rate][variant.block_parameters] = std::exp(Spread::of(logarithms).mean);
    ladder.widths[variant.block_parameters] = variant.width;
  }
}

Json describe_ladder(const Json& recipe, const Ladder& ladder) {
  const auto largest = ladder.widths.rbegin(), second = std::next(largest);
  const double next = largest->first * largest->first / second->first;
  Json rates = Json::array();
  Points predicted, measured, extrapolated;
  for (const auto& [rate, points] : ladder.by_rate) {
    if (points.size() < 2) continue;
    Json entry = {{"lr", rate},
                  {"measured", Json::array()},
                  {"max_logit", predicted[rate] = fitted(points, next)}};
    for (const auto& [parameters, logit] : points)
      entry["measured"].push_back(
          {{"parameters", parameters}, {"max_logit", logit}, {"fit", fitted(points, parameters)}});
    if (Points smaller = points; smaller.erase(largest->first) > 0 && smaller.size() >= 2) {
      entry["left_out"] = {{"measured", measured[rate] = points.at(largest->first)},
                           {"predicted", extrapolated[rate] = fitted(smaller, largest->first)}};
    }
    rates.push_back(entry);
  }
  Json whole = {{"settings", recipe},
                {"parameters", next},
                {"width", std::llround(largest->second * largest->second / second->second)},
                {"failing_lr", failing_rate(predicted)},
                {"rates", rates}};
  if (measured.empty()) return whole;
  double worst = 1;
  for (const auto& [rate, logit] : measured)
    worst = std::max({worst, logit / extrapolated[rate], extrapolated[rate] / logit});
  whole["left_out"] = {{"parameters", largest->first},
                       {"worst_factor", worst},
                       {"measured_failing_lr", failing_rate(measured)},
                       {"predicted_failing_lr", failing_rate(extrapolated)}};
  return whole;
}

}  // namespace

// Each power of ln x is made orthogonal to those before it, and then fitted by itself.
double fitted(const Points& points, double x) {
  std::vector<double> places, values;
  for (const auto& [place, value] : points) {
    places.push_back(std::log(place));
    values.push_back(std::log(value));
  }
  places.push_back(std::log(x));  // it goes along, and counts in no sum
  const auto dot = [&](const std::vector<double>& a, const std::vector<double>& b) {
    return std::inner_product(a.begin(), a.begin() + std::ssize(points), b.begin(), 0.0);
  };
  std::vector<std::vector<double>> basis;
  double result = 0;
  for (int power = 0; power <= (points.size() > 3 ? 2 : 1); ++power) {
    std::vector<double> column = places;
    for (double& place : column) place = std::pow(place - places[0], power);
    for (const std::vector<double>& earlier : basis) {
      const double along = dot(column, earlier) / dot(earlier, earlier);
      for (size_t i = 0; i < column.size(); ++i) column[i] -= along * earlier[i];
    }
    result += dot(values, column) / dot(column, column) * column.back();
    basis.push_back(column);
  }
  return std::exp(result);
}

double failing_rate(const Points& logit_by_rate) {
  const auto over = std::find_if(logit_by_rate.begin(), logit_by_rate.end(),
                                 [](const auto& point) { return point.second >= failing_logit; });
  if (over == logit_by_rate.end()) return NAN;
  if (over == logit_by_rate.begin()) return over->first;
  const auto under = std::prev(over);
  return fitted({{under->second, under->first}, {over->second, over->first}}, failing_logit);
}

Json predict(const SweepResults& sweep) {
  std::map<std::pair<Json, Json>, Ladder> ladders;  // by arm and recipe
  for (const SweepVariant& variant : sweep.variants)
    add_size(variant, ladders[{variant.settings["arm"], recipe_of(variant.settings)}]);
  Json all = Json::array();
  for (const auto& [key, ladder] : ladders) {
    if (ladder.widths.size() < 2) continue;
    Json recipe = key.second;
    recipe["arm"] = key.first;
    all.push_back(describe_ladder(recipe, ladder));
    all.back()["name"] = recipe_name(sweep, *ladder.first);
  }
  return all;
}

}  // namespace clearhead
