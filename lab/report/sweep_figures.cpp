#include "lab/report/sweep_figures.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>

namespace clearhead::reporting {
namespace {

constexpr const char* range_of_seeds = "range over seeds";
constexpr const char* deviation_of_seeds = "± one standard deviation over seeds";
// With more lines than this in a chart, each also gets a panel of its own.
constexpr size_t most_without_panels = 6;

struct Outcome {
  double value;
  bool diverged;
};

Point over_seeds(double x, const std::vector<Outcome>& outcomes) {
  Point point = {.x = x, .y = 0, .low = HUGE_VAL, .high = -HUGE_VAL, .seeds = 0};
  for (const Outcome& outcome : outcomes) {
    point.diverged += outcome.diverged ? 1 : 0;
    if (!std::isfinite(outcome.value)) continue;
    point.y += outcome.value;
    point.low = std::min(point.low, outcome.value);
    point.high = std::max(point.high, outcome.value);
    ++point.seeds;
  }
  point.y /= point.seeds;
  if (point.seeds < 2) point.low = point.high = no_value;
  return point;
}

Series series_over_rates(const Sweep& sweep, size_t variant,
                         const std::function<std::optional<Outcome>(const SweepRun&)>& measure) {
  std::map<double, std::vector<Outcome>> by_rate;
  for (const SweepRun& run : sweep.runs) {
    if (run.variant != variant || !run.has_result()) continue;
    if (const std::optional<Outcome> outcome = measure(run)) by_rate[run.lr].push_back(*outcome);
  }
  Series series = {sweep.variants[variant].name, variant};
  for (const auto& [rate, outcomes] : by_rate) series.points.push_back(over_seeds(rate, outcomes));
  return series;
}

constexpr std::array size_settings = {"preset", "ladder", "layers", "width", "mlp"};
// These go with the size where that is swept, and are otherwise part of a recipe.
constexpr std::array shape_settings = {"heads", "kv_heads", "q_rank", "kv_rank", "rope_dim"};

// A variant's settings less its size. Its arm goes too: that is a name for some of the others.
SettingTexts recipe_of(SettingTexts settings) {
  size_t sizes = 0;
  for (const char* name : size_settings) sizes += settings.erase(name);
  for (const char* name : shape_settings) {
    if (sizes > 0) settings.erase(name);
  }
  settings.erase("arm");
  return settings;
}

// The variants that differ in size alone, by their first.
std::map<size_t, std::vector<size_t>> families_of(const Sweep& sweep) {
  std::map<SettingTexts, size_t> firsts;
  std::map<size_t, std::vector<size_t>> families;
  for (size_t i = 0; i < sweep.variants.size(); ++i)
    families[firsts.emplace(recipe_of(sweep.variants[i].settings), i).first->second].push_back(i);
  return families;
}

// The variant with the first one's recipe and this one's size, or else the first.
size_t baseline_of(const Sweep& sweep, size_t variant) {
  const SettingTexts first_recipe = recipe_of(sweep.variants[0].settings);
  const SettingTexts& own = sweep.variants[variant].settings;
  bool has_other_recipes = false;
  for (const SweepVariant& other : sweep.variants)
    has_other_recipes |= recipe_of(other.settings) != first_recipe;
  for (size_t i = 0; has_other_recipes && i < sweep.variants.size(); ++i) {
    const SettingTexts& other = sweep.variants[i].settings;
    const bool has_same_size = std::all_of(
        size_settings.begin(), size_settings.end(),
        [&](const char* name) { return !own.contains(name) || own.at(name) == other.at(name); });
    if (has_same_size && recipe_of(other) == first_recipe) return i;
  }
  return 0;
}

// Two runs with one seed share their batches and initial weights, so their difference is far less
// noisy than either loss.
Series difference_series(const Sweep& sweep, size_t variant, size_t baseline) {
  return series_over_rates(sweep, variant, [&](const SweepRun& run) -> std::optional<Outcome> {
    for (const SweepRun& other : sweep.runs) {
      if (other.variant == baseline && other.lr == run.lr && other.seed == run.seed &&
          other.has_result())
        return Outcome{run.counted_loss() - other.counted_loss(),
                       run.diverged() || other.diverged()};
    }
    return std::nullopt;
  });
}

Point sensitivity_point(const SweepVariant& variant) {
  return {variant.parameters,
          variant.sensitivity,
          variant.sensitivity - variant.sensitivity_std,
          variant.sensitivity + variant.sensitivity_std,
          variant.seeds,
          no_value};
}

class SweepCharts {
 public:
  explicit SweepCharts(const Sweep& sweep)
      : sweep_(sweep), variants_(std::min(sweep.variants.size(), most_series)) {}

  void add_loss() {
    Chart chart = against_rate(
        {"loss_against_rate", "Final loss" + by_rate(),
         "The mean over seeds. A run that diverged, or ended worse than it began, counts as its "
         "initial loss."},
        {"held-out loss (nats per token)", "loss", Scale::linear});
    for (size_t i = 0; i < variants_; ++i) chart.series.push_back(loss_series(sweep_, i));
    add(chart, true);
  }

  void add_max_logit() {
    Chart chart =
        against_rate({"max_logit_against_rate", "Final max logit" + by_rate(),
                      "On held-out text, as the mean over the seeds for which it is finite."},
                     {"max logit", "max_logit", Scale::log});
    for (size_t i = 0; i < variants_; ++i) {
      chart.series.push_back(series_over_rates(sweep_, i, [](const SweepRun& run) {
        return Outcome{run.max_logit, run.diverged()};
      }));
    }
    add(chart, false);
  }

  void add_differences() {
    Chart chart = against_rate(
        {"paired_differences", "Loss minus that of " + sweep_.variants[0].name,
         "Each run is paired with the baseline's run of the same seed and rate, which had the same "
         "batches. Below 0 is better than the baseline."},
        {"paired difference (nats)", "difference", Scale::from_zero});
    for (size_t i = 1; i < variants_; ++i) {
      const size_t baseline = baseline_of(sweep_, i);
      if (baseline != i) chart.series.push_back(difference_series(sweep_, i, baseline));
      if (baseline != 0)
        chart.caption.title = "Loss minus that of " + recipe_name(0) + " at each size";
    }
    add(chart, true);
  }

  void add_sensitivity() {
    Chart chart = of_sensitivity(
        {"sensitivity", "Learning-rate sensitivity",
         "The mean over the rates of the final loss less the best final loss. Lower is better, "
         "but a variant that is poor at every rate also scores low."});
    std::multimap<double, size_t> ranked;
    for (size_t i = 0; i < variants_; ++i) {
      const double sensitivity = sweep_.variants[i].sensitivity;
      if (std::isfinite(sensitivity)) ranked.emplace(sensitivity, i);
    }
    for (const auto& [sensitivity, i] : ranked)
      chart.series.push_back({sweep_.variants[i].name, i, {sensitivity_point(sweep_.variants[i])}});
    if (!chart.series.empty()) figures_.push_back(draw_rows(chart));
  }

  void add_sensitivity_against_size() {
    Chart chart = of_sensitivity({"sensitivity_against_size", "Sensitivity against model size",
                                  "Each line joins variants that differ in size alone."});
    bool has_sizes = false;
    for (const auto& [first, members] : families_of(sweep_)) {
      std::multimap<double, Point> by_size;
      for (const size_t member : members) {
        const Point point = sensitivity_point(sweep_.variants[member]);
        if (std::isfinite(point.x + point.y)) by_size.emplace(point.x, point);
      }
      if (by_size.empty() || chart.series.size() == most_series) continue;
      has_sizes |= by_size.begin()->first < by_size.rbegin()->first;
      Series& series = chart.series.emplace_back(Series{recipe_name(first), chart.series.size()});
      for (const auto& [size, point] : by_size) series.points.push_back(point);
    }
    if (has_sizes) figures_.push_back(draw_lines(chart));
  }

  // The wide figures go last, so that the narrow ones share rows.
  Figures finish() {
    figures_.insert(figures_.end(), panels_.begin(), panels_.end());
    return std::move(figures_);
  }

 private:
  std::string by_rate() const {
    return sweep_.rates.size() > 1 ? " against learning rate"
                                   : " at learning rate " + csv_number(sweep_.rates[0]);
  }

  static Chart against_rate(const Caption& caption, const Quantity& y) {
    return {caption, "variant", {"peak learning rate", "lr", Scale::log}, y, {}, range_of_seeds};
  }

  static Chart of_sensitivity(const Caption& caption) {
    return {caption,
            "variant",
            {"parameters", "parameters", Scale::log},
            {"sensitivity (nats)", "sensitivity", Scale::from_zero},
            {},
            deviation_of_seeds};
  }

  // The arm's name if the whole family has it, and what else sets the family apart.
  std::string recipe_name(size_t first) const {
    const SettingTexts& own = sweep_.variants[first].settings;
    std::string name = own.at("arm");
    for (const SweepVariant& other : sweep_.variants) {
      if (recipe_of(other.settings) == recipe_of(own) && other.settings.at("arm") != name)
        name = "";
    }
    std::vector<SettingTexts> rivals;
    for (const SweepVariant& other : sweep_.variants) {
      if (name.empty() || other.settings.at("arm") == name) rivals.push_back(other.settings);
    }
    const std::string rest = distinguishing(recipe_of(own), rivals);
    if (!rest.empty()) append_item(name, rest);
    return name.empty() ? "qk-norm " + own.at("qk_norm") : name;
  }

  void add(Chart chart, bool with_panels) {
    std::erase_if(chart.series, [](const Series& series) { return series.points.empty(); });
    if (chart.series.empty()) return;
    const bool has_rates = sweep_.rates.size() > 1;
    figures_.push_back(has_rates ? draw_lines(chart) : draw_rows(chart));
    if (!has_rates || !with_panels || chart.series.size() <= most_without_panels) return;
    chart.caption.name += "_panels";
    chart.caption.note = "Each variant in a panel of its own, with the others in grey.";
    panels_.push_back(draw_panels(chart));
  }

  const Sweep& sweep_;
  size_t variants_;
  Figures figures_, panels_;
};

}  // namespace

Series loss_series(const Sweep& sweep, size_t variant) {
  return series_over_rates(sweep, variant, [](const SweepRun& run) {
    return Outcome{run.counted_loss(), run.diverged()};
  });
}

Figures sweep_figures(const Sweep& sweep) {
  SweepCharts charts(sweep);
  charts.add_loss();
  charts.add_differences();
  charts.add_max_logit();
  charts.add_sensitivity();
  charts.add_sensitivity_against_size();
  return charts.finish();
}

}  // namespace clearhead::reporting
