#include "lab/paper/evidence.hpp"

#include "lab/records/metrics.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::paper {
namespace {

using namespace charts;

Point measured_point(double x, const std::vector<const RunResult*>& runs, const Measure& measure) {
  std::vector<double> values;
  values.reserve(runs.size());
  for (const RunResult* run : runs) values.push_back(measure(*run));
  return charts::point_over_seeds(x, values);
}

}  // namespace

BySeed operator-(const BySeed& a, const BySeed& b) {
  BySeed difference;
  for (const auto& [seed, value] : a) {
    if (b.contains(seed)) difference[seed] = value - b.at(seed);
  }
  return difference;
}

BySeed operator-(const BySeed& a, double b) {
  BySeed difference = a;
  for (auto& [seed, value] : difference) value -= b;
  return difference;
}

BySeed operator-(double a, const BySeed& b) {
  BySeed difference = b;
  for (auto& [seed, value] : difference) value = a - value;
  return difference;
}

Verdict Check::verdict() const {
  const Spread found = spread_of(effect);
  if (found.count < 2) return Verdict::untested;
  const bool all_agree = std::all_of(
      effect.begin(), effect.end(), [&](const auto& seed) { return seed.second * found.mean > 0; });
  if (!all_agree ||
      std::abs(found.mean) <= 2 * found.deviation / std::sqrt(static_cast<double>(found.count)))
    return Verdict::mixed;
  return found.mean > 0 ? Verdict::holds : Verdict::fails;
}

const char* Check::verdict_name() const {
  return std::array{"appears", "does not appear at this scale", "is reversed at this scale",
                    "is untested, for lack of runs"}[static_cast<size_t>(verdict())];
}

std::string Check::sentence() const {
  const Spread found = spread_of(effect);
  const std::string said = fmt::format("{}: this {}.", claim, verdict_name());
  return found.count < 2 ? said
                         : fmt::format("{} {} is {:.3g} ± {:.2g}, over {} seeds.", said, measure,
                                       found.mean, found.deviation, found.count);
}

std::vector<SweepVariant> Runs::all(const Json& settings) const {
  std::vector<SweepVariant> variants = sweep.variants;
  std::erase_if(variants, [&](const SweepVariant& variant) {
    Json own = variant.runs.begin()->second[0]->settings;
    own.update(variant.settings);
    Json wanted = own;
    wanted.update(settings);
    return wanted != own;
  });
  return variants;
}

SweepVariant Runs::first(const Json& settings) const {
  return all(settings).empty() ? SweepVariant() : all(settings).front();
}
SweepVariant Runs::last(const Json& settings) const {
  return all(settings).empty() ? SweepVariant() : all(settings).back();
}

Measure Runs::metric(const std::string& name, double (*reduce)(const std::vector<double>&),
                     double at) {
  return [name, reduce, at](const RunResult& run) {
    Json found;
    read_metrics(run.folder / "metrics.jsonl", [&](const Json& line) {
      if (!found.is_null() && line["step"] > at * number_entry(run.settings, "steps")) return false;
      if (line.contains(name)) found = {{name, line[name]}};
      return true;
    });
    std::vector<double> values;
    for_each_number(found, [&](const std::string& /*name*/, const std::vector<size_t>& /*place*/,
                               double value) { values.push_back(value); });
    return values.empty() ? NAN : reduce(values);
  };
}

Figure Runs::against_rate(const Caption& caption, const Quantity& y, const Measure& measure) const {
  Chart chart = {caption, "variant", {"peak learning rate", "lr", Scale::log},
                 y,       {},        "range over seeds"};
  for (const SweepVariant& variant : all()) {
    if (chart.series.size() == most_series) break;
    Series& series = chart.series.emplace_back(Series{variant.name, chart.series.size()});
    for (const auto& [rate, runs] : variant.runs)
      series.points.push_back(measured_point(rate, runs, measure));
  }
  return chart.series[0].points.size() > 1 ? draw_lines(chart) : draw_rows(chart);
}

Figure Runs::against_setting(const Caption& caption, const Quantity& x, const Quantity& y,
                             const Measure& measure) const {
  std::map<double, std::map<double, std::vector<const RunResult*>>> by_rate;
  for (const auto& run : sweep.runs) {
    if (const double place = number_entry(run->settings, x.column); place > 0)
      by_rate[run->lr][place].push_back(run.get());
  }
  if (by_rate.empty() || by_rate.size() > most_series) return against_rate(caption, y, measure);
  Chart chart = {caption, "rate", x, y, {}, "range over seeds"};
  for (const auto& [rate, places] : by_rate) {
    Series& series =
        chart.series.emplace_back(Series{"lr " + csv_number(rate), chart.series.size()});
    for (const auto& [place, runs] : places)
      series.points.push_back(measured_point(place, runs, measure));
  }
  return draw_lines(chart);
}

BySeed at_highest_rate(const SweepVariant& variant, const Measure& measure) {
  return variant.over_rates(measure, [](const ByRate& values) { return values.rbegin()->second; });
}

BySeed at_lowest_rate(const SweepVariant& variant, const Measure& measure) {
  return variant.over_rates(measure, [](const ByRate& values) { return values.begin()->second; });
}

}  // namespace clearhead::paper
