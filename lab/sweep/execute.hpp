// Running a sweep. Small runs go further side by side, on a core each, than in turn on every core.
#pragma once

#include "lab/support/output_folder.hpp"
#include "lab/sweep/plan.hpp"

namespace clearhead {

// Decides how many runs go at once, and gives each its share of the threads. `wanted` is 0 for as
// many as the threads and the memory allow. A GPU takes one at a time.
int64_t share_machine(Sweep& sweep, int64_t threads, int64_t wanted);

// From a few timed steps of each variant.
double estimate_seconds(const Sweep& sweep, int64_t jobs);

struct SweepOptions {
  int64_t jobs = 1;
  std::function<bool()> should_stop = [] { return false; };
  // Called from one thread at a time.
  std::function<void(const PlannedRun&)> on_end = [](const PlannedRun&) {};
  std::function<void(double share_done)> on_progress = [](double) {};
  Ranks ranks = {};  // which take the runs in turn, and must all see the folder
};

// Does the runs that have not ended, and keeps sweep.json up to date. One that fails is marked, and
// the others go on.
void run_sweep(Sweep& sweep, const OutputFolder& folder, const SweepOptions& options);

}  // namespace clearhead
