#include "lab/sweep/results.hpp"

#include <numeric>

#include "lab/records/run_file.hpp"
#include "lab/sweep/prediction.hpp"

namespace clearhead {
namespace {

Json describe_member(const SweepRun& run) {
  const RunSummary summary = run.summary.value_or(RunSummary());
  Json entry = {{"dir", run.dir},
                {"parameters", run.parameters},
                {"status", run.summary ? summary.status_name() : "pending"},
                {"val_loss", summary.val_loss},
                {"initial_loss", summary.initial_loss},
                {"max_logit", summary.max_logit},
                {"lr", run.settings.lr},
                {"seed", run.settings.seed}};
  entry.update(run.variant);
  if (const GPTConfig& model = run.settings.model; run.settings.ladder > 0) {
    for (const auto& [key, size] : {std::pair("width", model.width),
                                    std::pair("heads", model.heads), std::pair("mlp", model.mlp)})
      entry.emplace(key, size);
  }
  if (!run.failure.empty()) entry.update({{"status", "failed"}, {"failure", run.failure}});
  return entry;
}

}  // namespace

double capped_loss(const RunSummary& run) {
  return run.diverged() ? run.initial_loss : std::min(run.val_loss, run.initial_loss);
}

Spread Spread::of(const std::vector<double>& values) {
  if (values.empty()) return {};
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, values.size() > 1 ? std::sqrt(squares / (count - 1)) : NAN, values.size()};
}

Spread Curve::sensitivity() const {
  std::map<int64_t, std::vector<double>> losses_by_seed;
  for (const auto& [rate, at_rate] : runs) {
    for (const SweepRun* run : at_rate) {
      if (run->summary && run->has_ended())
        losses_by_seed[run->settings.seed].push_back(capped_loss(*run->summary));
    }
  }
  std::vector<double> by_seed;
  for (const auto& [seed, losses] : losses_by_seed) {
    if (runs.size() == 1 || losses.size() < runs.size()) continue;
    by_seed.push_back(Spread::of(losses).mean - *std::min_element(losses.begin(), losses.end()));
  }
  return Spread::of(by_seed);
}

std::vector<Curve> curves_of(const Sweep& sweep) {
  std::vector<Curve> curves;
  for (const SweepRun& run : sweep.runs) {
    // A variant's runs follow one another, since rates and seeds change fastest.
    if (curves.empty() || curves.back().variant != run.variant) curves.push_back({run.variant, {}});
    curves.back().runs[run.settings.lr].push_back(&run);
  }
  return curves;
}

Json describe_sweep(const Sweep& sweep) {
  Json runs = Json::array(), sensitivities = Json::array();
  for (const SweepRun& run : sweep.runs) runs.push_back(describe_member(run));
  for (const Curve& curve : curves_of(sweep)) {
    const Spread spread = curve.sensitivity();
    if (spread.count == 0) continue;
    sensitivities.push_back({{"settings", curve.variant},
                             {"mean", spread.mean},
                             {"std", spread.deviation},
                             {"seeds", spread.count},
                             {"parameters", curve.runs.begin()->second[0]->parameters}});
  }
  return {{"format", sweep_format},
          {"swept", sweep.swept},
          {"runs", runs},
          {"lr_sensitivity", sensitivities},
          {"prediction", predict(sweep)}};
}

}  // namespace clearhead
