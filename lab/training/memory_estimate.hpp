// Whether a run can fit in memory.
#pragma once

#include "lab/models/model_size.hpp"
#include "lab/support/host_memory.hpp"
#include "lab/training/run_setup.hpp"

namespace clearhead {

// A lower bound, for resolved settings.
double least_training_bytes(const RunSetup& settings);
void require_enough_memory(const RunSetup& settings);

}  // namespace clearhead
