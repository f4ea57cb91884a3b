// Finds and reads the logs that other programs write. docs/diagnosis.md lists the formats.
#pragma once

#include "lab/foreign/names.hpp"
#include "lab/records/results.hpp"

namespace clearhead::foreign {

// True of any file, and of a directory that holds the log of one run. A run directory counts only
// if `train` did not write it and it has no summary.
bool is_log(const std::filesystem::path& path);

// The logs up to three directories below this one, outside any run or sweep.
std::vector<std::filesystem::path> logs_below(const std::filesystem::path& folder);
// The directory's own CSV and JSON Lines files, whatever their names.
std::vector<std::filesystem::path> loose_logs_in(const std::filesystem::path& folder);

// The runs in a log, each with its diagnosis. Only a file of several runs gives them names.
std::vector<RunResult> read_log(const std::filesystem::path& path, const NameMap& names);

}  // namespace clearhead::foreign
