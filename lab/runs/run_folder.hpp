// A run that writes its folder as it goes, and can be taken up again. docs/files.md has the files.
#pragma once

#include "lab/runs/run.hpp"
#include "lab/support/output_folder.hpp"

namespace clearhead {

struct RunOptions {
  bool resume = false;              // continue the run in the folder, if there is one
  std::filesystem::path fork = {};  // a run whose checkpoint a new one starts from
  StopCondition should_stop = {};
  StepObserver observer = {};
  std::function<void(const std::string&)> note = [](const std::string&) {};  // how the run starts
  // Called once the other files are written, to add report.html.
  std::function<void(const std::filesystem::path& folder)> write_page = [](const auto&) {};
  // The few notes that matter even in a sweep. Without this, they go to `note`.
  std::function<void(const std::string&)> warn = {};
  std::string fork_checkpoint = "model";  // or a checkpoint-N in that run
};

// The trainer must be fresh. A run that has already ended is left as it is. Under MPI the leader
// alone touches the folder, and only its summary counts.
RunSummary train_into(const std::filesystem::path& folder, Trainer& trainer,
                      const RunOptions& options = {});

// A damaged summary counts as none, so that the run is taken up from its checkpoint and ends again.
std::optional<RunSummary> summary_if_whole(
    const std::filesystem::path& folder, const std::function<void(const std::string&)>& note = {});

}  // namespace clearhead
