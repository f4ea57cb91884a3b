#include "lab/report/sweep_figures.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include "lab/report/length_figures.hpp"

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
  std::vector<double> values(outcomes.size());
  std::ranges::transform(outcomes, values.begin(), &Outcome::value);
  Point point = point_over_seeds(x, values);
  point.diverged = static_cast<double>(std::ranges::count(outcomes, true, &Outcome::diverged));
  return point;
}

Series series_over_rates(const SweepResults& sweep, size_t variant,
                         const std::function<std::optional<Outcome>(const RunResult&)>& measure) {
  std::map<double, std::vector<Outcome>> by_rate;
  for (const auto& [rate, runs] : sweep.variants[variant].runs) {
    for (const RunResult* run : runs) {
      const std::optional<Outcome> outcome = run->has_ended() ? measure(*run) : std::nullopt;
      if (outcome) by_rate[rate].push_back(*outcome);
    }
  }
  Series series = {sweep.variants[variant].name, variant};
  for (const auto& [rate, outcomes] : by_rate) series.points.push_back(over_seeds(rate, outcomes));
  return series;
}

constexpr std::array size_settings = {"preset", "ladder", "layers", "width", "mlp"};

// The variants that differ in size alone, by their first.
std::map<size_t, std::vector<size_t>> families_of(const SweepResults& sweep) {
  std::map<Json, size_t> firsts;
  std::map<size_t, std::vector<size_t>> families;
  for (size_t i = 0; i < sweep.variants.size(); ++i)
    families[firsts.emplace(recipe_of(sweep.variants[i].settings), i).first->second].push_back(i);
  return families;
}

// The variant with the first one's recipe and this one's size, or else the first.
size_t baseline_of(const SweepResults& sweep, size_t variant) {
  const Json first_recipe = recipe_of(sweep.variants[0].settings);
  const Json& own = sweep.variants[variant].settings;
  bool has_other_recipes = false;
  for (const SweepVariant& other : sweep.variants)
    has_other_recipes |= recipe_of(other.settings) != first_recipe;
  for (size_t i = 0; has_other_recipes && i < sweep.variants.size(); ++i) {
    const Json& other = sweep.variants[i].settings;
    const bool has_same_size = std::all_of(
        size_settings.begin(), size_settings.end(),
        [&](const char* name) { return !own.contains(name) || own.at(name) == other.at(name); });
    if (has_same_size && recipe_of(other) == first_recipe) return i;
  }
  return 0;
}

// Two runs with one seed share their batches and initial weights, so their difference is far less
// noisy than either loss.
Series difference_series(const SweepResults& sweep, size_t variant, size_t baseline) {
  return series_over_rates(sweep, variant, [&](const RunResult& run) -> std::optional<Outcome> {
    const auto& others = sweep.variants[baseline].runs;
    if (!others.contains(run.lr)) return std::nullopt;
    for (const RunResult* other : others.at(run.lr)) {
      if (other->seed == run.seed && other->has_ended())
        return Outcome{run.capped_loss() - other->capped_loss(),
                       run.diverged() || other->diverged()};
    }
    return std::nullopt;
  });
}

Point sensitivity_point(const SweepVariant& variant) {
  const auto [mean, deviation, seeds] = spread_of(variant.sensitivity());
  return {variant.parameters,         mean,    mean - deviation, mean + deviation,
          static_cast<double>(seeds), no_value};
}

class SweepCharts {
 public:
  explicit SweepCharts(const SweepResults& sweep)
      : sweep_(sweep), variants_(std::min(sweep.variants.size(), most_series)) {}

  void add_loss() {
    Chart chart = against_rate({"loss_against_rate", "Final loss" + by_rate(),
                                "The mean over seeds. A run that diverged, or ended worse than an "
                                "untrained model, counts as an untrained model."},
                               {"validation loss (nats)", "loss", Scale::linear});
    for (size_t i = 0; i < variants_; ++i) chart.series.push_back(loss_series(sweep_, i));
    add(chart, true);
  }

  void add_score(const std::string& name) {
    Chart chart = against_rate({file_name_of(name) + "_against_rate", "Final " + name + by_rate(),
                                "On the validation set, as the mean over the seeds that finished."},
                               {name, name, Scale::linear});
    for (size_t i = 0; i < variants_; ++i) {
      chart.series.push_back(series_over_rates(sweep_, i, [&](const RunResult& run) {
        return Outcome{run.scores.contains(name) ? run.scores.at(name) : NAN, run.diverged()};
      }));
    }
    add(chart, true);
  }

  void add_max_logit() {
    Chart chart =
        against_rate({"max_logit_against_rate", "Final max logit" + by_rate(),
                      "On held-out text, as the mean over the seeds for which it is finite."},
                     {"max logit", "max_logit", Scale::log});
    for (size_t i = 0; i < variants_; ++i) {
      chart.series.push_back(series_over_rates(sweep_, i, [](const RunResult& run) {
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
        chart.caption.title =
            "Loss minus that of " + recipe_name(sweep_, sweep_.variants[0]) + " at each size";
    }
    add(chart, true);
  }

  void add_sensitivity() {
    Chart chart = of_sensitivity(
        {"sensitivity", "Learning-rate sensitivity",
         "The mean loss over the learning rates less the best loss. A variant that is poor "
         "everywhere has a low one too, so the order is that of mean loss, with the best first."});
    for (const SweepVariant* variant : ranked_by_mean_loss(sweep_)) {
      const auto i = static_cast<size_t>(variant - sweep_.variants.data());
      if (i < variants_) chart.series.push_back({variant->name, i, {sensitivity_point(*variant)}});
    }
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
      Series& series = chart.series.emplace_back(
          Series{recipe_name(sweep_, sweep_.variants[first]), chart.series.size()});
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
    if (!sweep_.knows_rates) return "";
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

  void add(Chart chart, bool with_panels) {
    std::erase_if(chart.series, [](const Series& series) { return series.points.empty(); });
    const auto has_value = [](const Series& series) {
      return std::ranges::any_of(
          series.points, [](const Point& point) { return point.seeds > 0 || point.diverged > 0; });
    };
    if (std::ranges::none_of(chart.series, has_value)) return;
    const bool has_rates = sweep_.rates.size() > 1;
    figures_.push_back(has_rates ? draw_lines(chart) : draw_rows(chart));
    if (!has_rates || !with_panels || chart.series.size() <= most_without_panels) return;
    chart.caption.name += "_panels";
    chart.caption.note = "Each variant in a panel of its own, with the others in grey.";
    panels_.push_back(draw_panels(chart));
  }

  const SweepResults& sweep_;
  size_t variants_;
  Figures figures_, panels_;
};

}  // namespace

Series loss_series(const SweepResults& sweep, size_t variant) {
  return series_over_rates(sweep, variant, [](const RunResult& run) {
    return Outcome{run.capped_loss(), run.diverged()};
  });
}

Figures sweep_figures(const SweepResults& sweep) {
  SweepCharts charts(sweep);
  charts.add_loss();
  for (const std::string& name : score_names(sweep)) charts.add_score(name);
  charts.add_differences();
  charts.add_max_logit();
  charts.add_sensitivity();
  charts.add_sensitivity_against_size();
  Figures figures = charts.finish();
  for (Figure& figure : length_figures(sweep)) figures.push_back(std::move(figure));
  return figures;
}

}  // namespace clearhead::reporting
