// From lists of values to the runs of a sweep.
#pragma once

#include <filesystem>

#include "lab/runs/run.hpp"
#include "tensor/json.hpp"

namespace clearhead {

// A recipe: for each flag that it sets, the values to try. A value is the words that follow a flag.
struct Arm {
  // Settings that fill `values` from comma lists, and refuse what `checked` would.
  Settings table(const Settings& checked);

  std::string name;
  std::map<std::string, std::vector<Setting::Words>> values;
};

struct PlannedRun {
  std::string arm;
  RunSetup settings;  // with their data
  Json record;        // as in run.json
  Json variant;       // its arm and its swept settings, but for the rate and the seed
  int64_t parameters = 0;

  std::string dir = {};                    // inside the sweep's folder
  std::optional<RunSummary> summary = {};  // empty until it has run
  std::string failure = {};                // why it could not

  bool has_ended() const { return summary && summary->status != RunStatus::interrupted; }
};

struct Sweep {
  size_t ended() const {
    return std::count_if(runs.begin(), runs.end(), std::mem_fn(&PlannedRun::has_ended));
  }

  bool sweeps(const std::string& key) const {
    return std::count(swept.begin(), swept.end(), key) > 0;
  }

  std::vector<std::string> swept;  // the settings that have lists, by their keys in JSON
  std::vector<PlannedRun> runs;
};

// A sweep goes on as it began, even if a default or the meaning of a flag has changed since.
void keep_former_meanings(RunSetup& base, std::vector<Arm>& arms,
                          const std::filesystem::path& folder);

// The product of each arm's lists, laid over `base`. Refuses any run that could not start.
Sweep plan_sweep(const RunSetup& base, const std::vector<Arm>& arms);

// Gives each run its place in the folder, and the summary of any that is already there.
void find_places(Sweep& sweep, const std::filesystem::path& folder);

void require_same_on_every_rank(const Ranks& ranks, const Sweep& sweep);

}  // namespace clearhead
