// A training run, from any step to the end of its schedule. lab/runs/run_folder.hpp adds the files.
#pragma once

#include "lab/records/summary.hpp"
#include "lab/training/trainer.hpp"

namespace clearhead {

// Called with each step's line of metrics. Steps count from 1.
using StepObserver = std::function<void(int64_t step, const Measurements&)>;
// Asked before each step, with the number done so far.
using StopCondition = std::function<bool(int64_t steps_done)>;

// Ends early at a step that is not finite, or when any rank is told to stop.
RunSummary train(Trainer& trainer, const StepObserver& observer = {},
                 const StopCondition& should_stop = {}, int64_t steps_done = 0);

inline bool is_due(int64_t step, int64_t interval) { return interval > 0 && step % interval == 0; }

}  // namespace clearhead
