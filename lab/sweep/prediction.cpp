#include "lab/sweep/prediction.hpp"

#include <cmath>
#include <numeric>

#include "lab/sweep/results.hpp"

namespace clearhead {
namespace {

using Points = std::map<double, double>;

Json recipe_of(Json variant) {
  for (const char* size : {"ladder", "width", "layers", "mlp", "preset"}) variant.erase(size);
  return variant;
}

struct Ladder {
  std::map<double, Points> by_rate;  // the max logit, by parameters
  Points widths;
};

// The geometric mean over the seeds that finished.
void add_rung(const Curve& curve, Ladder& ladder) {
  for (const auto& [rate, runs] : curve.runs) {
    std::vector<double> logarithms;
    for (const SweepRun* run : runs) {
      const bool has_logit = run->summary && run->summary->status == RunStatus::finished &&
                             run->summary->max_logit > 0;
      if (has_logit) logarithms.push_back(std::log(run->summary->max_logit));
    }
    if (logarithms.empty()) continue;
    ladder.by_rate[rate][block_parameters(*runs[0])] = std::exp(Spread::of(logarithms).mean);
    ladder.widths[block_parameters(*runs[0])] = static_cast<double>(runs[0]->settings.model.width);
  }
}

Json describe_ladder(const Json& recipe, const Ladder& ladder) {
  const auto largest = ladder.widths.rbegin(), second = std::next(largest);
  const double next = largest->first * largest->first / second->first;
  Json rates = Json::array();
  Points predicted, measured, foretold;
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
                           {"predicted", foretold[rate] = fitted(smaller, largest->first)}};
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
    worst = std::max({worst, logit / foretold[rate], foretold[rate] / logit});
  whole["left_out"] = {{"parameters", largest->first},
                       {"worst_factor", worst},
                       {"measured_failing_lr", failing_rate(measured)},
                       {"predicted_failing_lr", failing_rate(foretold)}};
  return whole;
}

}  // namespace

double block_parameters(const SweepRun& run) {
  const GPTConfig& c = run.settings.model;
  const int64_t rows =
      c.vocabulary * (c.tied_embeddings ? 1 : 2) + (c.learned_positions ? c.longest_text() : 0);
  return static_cast<double>(run.parameters - rows * c.width);
}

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

Json predict(const Sweep& sweep) {
  std::map<Json, Ladder> ladders;
  for (const Curve& curve : curves_of(sweep)) add_rung(curve, ladders[recipe_of(curve.variant)]);
  Json all = Json::array();
  for (const auto& [recipe, ladder] : ladders) {
    if (ladder.widths.size() < 2) continue;
    all.push_back(describe_ladder(recipe, ladder));
    all.back()["name"] = variant_label(recipe, sweep.swept);
  }
  return all;
}

}  // namespace clearhead
