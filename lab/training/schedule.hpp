#pragma once

#include "lab/records/run_settings.hpp"

namespace clearhead {

// The learning rate of update number `step`, from 0.
double rate_at(const RunSettings& run, int64_t step);

}  // namespace clearhead
