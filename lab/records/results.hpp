// The table of results that `sweep`, `report` and `paper` all use. It is read from sweep.json and
// from the runs' own small files, which docs/files.md describes.
#pragma once

#include <cmath>
#include <filesystem>

#include "tensor/json.hpp"

namespace clearhead {

struct ImportedLog;

struct Spread {
  static Spread of(const std::vector<double>& values);

  double mean = NAN;
  double deviation = NAN;  // the sample's, so it is NaN for one value
  size_t count = 0;
};

struct RunResult {  // NOLINT(bugprone-exception-escape): moving a Json does not throw
  bool diverged() const { return status == "diverged"; }
  bool has_ended() const { return status == "finished" || diverged(); }
  // No run counts as worse than an untrained model, and one that diverged counts as that.
  double capped_loss() const {
    return diverged() || val_loss > untrained_loss ? untrained_loss : val_loss;
  }

  std::filesystem::path folder;
  std::string name;
  Json settings = Json::object();  // its run.json, which is empty until it starts
  std::string status = "unfinished";
  double steps = NAN, seconds = NAN, val_loss = NAN, max_logit = NAN, entropy = NAN;
  std::map<std::string, double> scores;  // the task's own
  std::vector<std::string> diagnosis;
  bool may_be_damaged = false;  // among several runs, one must not cost the others their report
  // Another program's log, which stands in for metrics.jsonl. `folder` may then be a file.
  std::shared_ptr<const ImportedLog> imported;

  // Only in a sweep.
  size_t variant = 0;
  double lr = NAN, untrained_loss = NAN;
  int64_t seed = 0;
};

using ByRate = std::map<double, double>;
using BySeed = std::map<int64_t, double>;
using Measure = std::function<double(const RunResult&)>;

Spread spread_of(const BySeed& values);  // of those that are finite

// The runs of a sweep that differ only in learning rate and seed.
struct SweepVariant {  // NOLINT(bugprone-exception-escape)
  // One number for each seed that has ended at every learning rate.
  BySeed over_rates(const Measure& measure,
                    const std::function<double(const ByRate&)>& reduce) const;
  BySeed best_loss() const;
  BySeed mean_loss() const;
  // The mean loss less the best (Wortsman et al., 2023). There is none for one learning rate.
  BySeed sensitivity() const;

  std::string name;
  Json settings = Json::object();  // its arm, and the values of the swept flags
  double parameters = NAN, block_parameters = NAN, width = NAN;
  std::map<double, std::vector<const RunResult*>> runs;  // by learning rate
};

struct SweepResults {  // NOLINT(bugprone-exception-escape)
  bool is_complete() const {
    return std::ranges::all_of(runs, [](const auto& run) { return run->has_ended(); });
  }

  std::filesystem::path folder;
  std::vector<std::shared_ptr<RunResult>> runs;
  std::vector<SweepVariant> variants;
  std::vector<double> rates;  // rising
  size_t seed_count = 0;
  bool knows_rates = true;  // or else the runs gave no learning rate, and `rates` is {1}
  Json predictions = Json::array();
};

constexpr size_t most_runs = 10'000;

// From the contents of a sweep.json alone.
SweepResults results_of(const Json& sweep_file, const std::filesystem::path& folder = {});
// The same, with what each run's own files add.
SweepResults read_sweep(const std::filesystem::path& folder);
RunResult read_run_result(const std::filesystem::path& folder);

// Groups runs that a loop of a user's own wrote, as if they were a sweep: by "lr" and "seed", and
// by whichever other settings differ. There are no variants unless at least two such runs have
// ended.
SweepResults grouped_by_settings(const std::vector<RunResult>& runs);

// The scores that any of the runs has.
std::set<std::string> score_names(const SweepResults& sweep);

// The variants that have a sensitivity, with the lowest mean loss first.
std::vector<const SweepVariant*> ranked_by_mean_loss(const SweepResults& sweep);

// Such as "qk-norm rms, width 64": those of `settings` in which any of `others` differs.
std::string distinguishing(const Json& settings, const std::vector<Json>& others);
// A variant's settings without its size, and without its arm, which is a name for some of them.
Json recipe_of(Json settings);
// The name of all the variants that have this one's recipe.
std::string recipe_name(const SweepResults& sweep, const SweepVariant& variant);

}  // namespace clearhead
