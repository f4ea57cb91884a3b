#include "lab/paper/evidence.hpp"

#include <numeric>

#include "lab/support/json_file.hpp"

namespace clearhead::paper {
namespace {

using namespace charts;
using ByRate = std::map<double, double>;

Point point_over_seeds(double x, const std::vector<const SweepRun*>& runs, const Measure& measure) {
  std::vector<double> values;
  values.reserve(runs.size());
  for (const SweepRun* run : runs) values.push_back(measure(*run));
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  return {x, Spread::of(values).mean, *low, *high, static_cast<double>(values.size())};
}

double lowest_of(const ByRate& values) {
  double lowest = HUGE_VAL;
  for (const auto& [rate, value] : values) lowest = std::min(lowest, value);
  return lowest;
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

Spread Check::spread() const {
  std::vector<double> values;
  for (const auto& [seed, value] : effect) {
    if (std::isfinite(value)) values.push_back(value);
  }
  return Spread::of(values);
}

Check::Verdict Check::verdict() const {
  const Spread found = spread();
  if (found.count < 2) return Verdict::untested;
  const bool all_agree = std::all_of(
      effect.begin(), effect.end(), [&](const auto& seed) { return seed.second * found.mean > 0; });
  if (!all_agree ||
      std::abs(found.mean) <= 2 * found.deviation / std::sqrt(static_cast<double>(found.count)))
    return Verdict::does_not_appear;
  return found.mean > 0 ? Verdict::appears : Verdict::reversed;
}

const char* Check::verdict_name() const {
  return std::array{"appears", "does not appear at this scale", "is reversed at this scale",
                    "is untested, for lack of runs"}[static_cast<size_t>(verdict())];
}

std::string Check::sentence() const {
  const Spread found = spread();
  const std::string said = fmt::format("{}: this {}.", claim, verdict_name());
  return found.count < 2 ? said
                         : fmt::format("{} {} is {:.3g} ± {:.2g}, over {} seeds.", said, measure,
                                       found.mean, found.deviation, found.count);
}

Runs::Runs(const Sweep& ended, std::filesystem::path place)
    : sweep(ended), folder(std::move(place)) {}

std::vector<Curve> Runs::all(const Json& settings) const {
  std::vector<Curve> curves = curves_of(sweep);
  std::erase_if(curves, [&](const Curve& curve) {
    Json own = curve.runs.begin()->second[0]->record;
    own.update(curve.variant);
    Json wanted = own;
    wanted.update(settings);
    return wanted != own;
  });
  return curves;
}

Curve Runs::first(const Json& settings) const {
  return all(settings).empty() ? Curve() : all(settings).front();
}
Curve Runs::last(const Json& settings) const {
  return all(settings).empty() ? Curve() : all(settings).back();
}

Measure Runs::metric(const std::string& name, double (*reduce)(const std::vector<double>&),
                     double at) const {
  return [this, name, reduce, at](const SweepRun& run) {
    Json found;
    read_metrics(folder / run.dir / "metrics.jsonl", [&](const Json& line) {
      if (!found.is_null() && line["step"] > at * static_cast<double>(run.settings.steps))
        return false;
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
  for (const Curve& curve : all()) {
    if (chart.series.size() == most_series) break;
    Series& series = chart.series.emplace_back(
        Series{variant_label(curve.variant, sweep.swept), chart.series.size()});
    for (const auto& [rate, runs] : curve.runs)
      series.points.push_back(point_over_seeds(rate, runs, measure));
  }
  return chart.series[0].points.size() > 1 ? draw_lines(chart) : draw_rows(chart);
}

Figure Runs::against_setting(const Caption& caption, const Quantity& x, const Quantity& y,
                             const Measure& measure) const {
  std::map<double, std::map<double, std::vector<const SweepRun*>>> by_rate;
  for (const SweepRun& run : sweep.runs) {
    if (const double place = number_entry(run.record, x.column); place > 0)
      by_rate[run.settings.lr][place].push_back(&run);
  }
  if (by_rate.empty() || by_rate.size() > most_series) return against_rate(caption, y, measure);
  Chart chart = {caption, "rate", x, y, {}, "range over seeds"};
  for (const auto& [rate, places] : by_rate) {
    Series& series =
        chart.series.emplace_back(Series{"lr " + csv_number(rate), chart.series.size()});
    for (const auto& [place, runs] : places)
      series.points.push_back(point_over_seeds(place, runs, measure));
  }
  return draw_lines(chart);
}

BySeed over_rates(const Curve& curve, const Measure& measure,
                  const std::function<double(const ByRate&)>& reduce) {
  std::map<int64_t, ByRate> seeds;
  for (const auto& [rate, runs] : curve.runs) {
    for (const SweepRun* run : runs) seeds[run->settings.seed][rate] = measure(*run);
  }
  BySeed reduced;
  for (const auto& [seed, values] : seeds) reduced[seed] = reduce(values);
  return reduced;
}

BySeed at_highest_rate(const Curve& curve, const Measure& measure) {
  return over_rates(curve, measure, [](const ByRate& values) { return values.rbegin()->second; });
}

BySeed at_lowest_rate(const Curve& curve, const Measure& measure) {
  return over_rates(curve, measure, [](const ByRate& values) { return values.begin()->second; });
}

BySeed best_loss(const Curve& curve) { return over_rates(curve, final_loss, lowest_of); }

BySeed sensitivity(const Curve& curve) {
  return over_rates(curve, final_loss, [](const ByRate& losses) {
    double total = 0;
    for (const auto& [rate, loss] : losses) total += loss;
    return total / static_cast<double>(losses.size()) - lowest_of(losses);
  });
}

double final_loss(const SweepRun& run) { return run.summary ? capped_loss(*run.summary) : NAN; }
double final_logit(const SweepRun& run) { return run.summary ? run.summary->max_logit : NAN; }

}  // namespace clearhead::paper
