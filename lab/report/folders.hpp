// Finds the runs, sweeps and other programs' logs that `report` and `diagnose` are given.
#pragma once

#include "lab/charts/markup.hpp"
#include "lab/foreign/names.hpp"
#include "lab/records/results.hpp"

namespace clearhead::reporting {

using namespace charts;

struct Contents {
  std::vector<SweepResults> sweeps;
  std::vector<RunResult> runs;  // those that are in no sweep
};

// Each path is a run, a sweep, a log, or a folder of those. If there are several, one that cannot
// be read is listed as damaged.
Contents read_folders(const std::vector<std::filesystem::path>& folders,
                      const foreign::NameMap& names = {});

// Calls `visit` with each line of the run's metrics, wherever they came from.
void for_each_line(const RunResult& run, const std::function<void(const Json&)>& visit);

// The folder's own name, even if it was given as "." or with a slash at its end.
std::string name_of_folder(const std::filesystem::path& folder);

}  // namespace clearhead::reporting
