// Every step of some runs, unthinned, for other programs to read.
#pragma once

#include "lab/report/folders.hpp"

namespace clearhead::reporting {

constexpr std::string_view csv_signature = "run,step,metric,layer,head,value\n";

// The runs that have started, in sweeps or not, with names that all differ.
std::vector<RunResult> every_run(const Contents& contents);

// A row for each number.
void write_tidy_csv(const std::vector<RunResult>& runs, const std::filesystem::path& path);
// One run's events go in the folder itself, and several runs' each in a folder within it.
void write_events(const std::vector<RunResult>& runs, const std::filesystem::path& folder);

}  // namespace clearhead::reporting
