#include "lab/sweep/sweep_file.hpp"

#include "lab/records/prediction.hpp"
#include "lab/records/run_file.hpp"

namespace clearhead {
namespace {

// Without the embeddings, which would swamp a small model's blocks.
int64_t block_parameters(const PlannedRun& run) {
  if (!run.settings.is_text()) return run.parameters;
  const GPTConfig& c = run.settings.model;
  const int64_t rows =
      c.vocabulary * (c.tied_embeddings ? 1 : 2) + (c.learned_positions ? c.longest_text() : 0);
  return run.parameters - rows * c.width;
}

Json row_of(const PlannedRun& run) {
  const RunSummary summary = run.summary.value_or(RunSummary());
  const GPTConfig& model = run.settings.model;
  // An untrained model gives every token about the same probability.
  const double untrained_loss = run.settings.initial_config
                                    ? std::log(static_cast<double>(model.vocabulary))
                                    : summary.initial_loss;
  Json row = {{"dir", run.dir},
              {"parameters", run.parameters},
              {"block_parameters", block_parameters(run)},
              {"status", run.summary ? summary.status_name() : "pending"},
              {"val_loss", summary.val_loss},
              {"initial_loss", summary.initial_loss},
              {"untrained_loss", untrained_loss},
              {"max_logit", summary.max_logit},
              {"lr", run.settings.lr},
              {"seed", run.settings.seed}};
  row.update(run.variant);
  row.emplace("width", model.width);
  if (run.settings.ladder > 0) {
    row.emplace("heads", model.heads);
    row.emplace("mlp", model.mlp);
  }
  add_scores(summary.scores, row);
  if (!run.failure.empty()) row.update({{"status", "failed"}, {"failure", run.failure}});
  return row;
}

}  // namespace

Json describe_sweep(const Sweep& sweep) {
  Json file = {{"format", sweep_format}, {"swept", sweep.swept}, {"lr_sensitivity", Json::array()}};
  for (const PlannedRun& run : sweep.runs) file["runs"].push_back(row_of(run));
  const SweepResults results = results_of(file);
  for (const SweepVariant& variant : results.variants) {
    const Spread spread = spread_of(variant.sensitivity());
    if (spread.count == 0) continue;
    file["lr_sensitivity"].push_back({{"settings", variant.settings},
                                      {"mean", spread.mean},
                                      {"std", spread.deviation},
                                      {"seeds", spread.count},
                                      {"best_loss", spread_of(variant.best_loss()).mean},
                                      {"mean_loss", spread_of(variant.mean_loss()).mean},
                                      {"parameters", std::llround(variant.parameters)}});
  }
  file["prediction"] = predict(results);
  return file;
}

}  // namespace clearhead
