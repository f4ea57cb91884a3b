// From a run's setup to its run.json, and back.
#pragma once

#include "lab/records/run_file.hpp"
#include "lab/training/run_setup.hpp"

namespace clearhead {

// The settings must have their data.
nlohmann::json describe_run(RunSetup settings);

// Each rank reads its own flags and files, so they may differ. Every rank must call this.
void require_same_on_every_rank(const Ranks& ranks, const std::vector<nlohmann::json>& runs);

// A setting that the run is too old to have takes the value that runs had then.
RunSetup read_run_setup(const std::filesystem::path& folder, const Plugins& plugins);
// Its run.json with those values filled in, which is what a newer run can be compared with.
nlohmann::json read_whole_run(const std::filesystem::path& folder, const Plugins& plugins);

}  // namespace clearhead
