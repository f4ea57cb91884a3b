// Finds the runs and sweeps in the folders that a report is given.
#pragma once

#include "lab/charts/markup.hpp"
#include "lab/records/results.hpp"

namespace clearhead::reporting {

using namespace charts;

struct Contents {
  std::vector<SweepResults> sweeps;
  std::vector<RunResult> runs;  // those that are in no sweep
};

// Each folder is a run, a sweep, or a folder of either. If there are several, one that cannot be
// read is listed as damaged.
Contents read_folders(const std::vector<std::filesystem::path>& folders);

// The folder's own name, even if it was given as "." or with a slash at its end.
std::string name_of_folder(const std::filesystem::path& folder);

}  // namespace clearhead::reporting
