// A flag that is given either has its effect or is refused. This finds those that would have none.
#pragma once

#include "lab/training/run_setup.hpp"

namespace clearhead {

// The settings must be resolved.
IdleFlags idle_flags_of(const RunSetup& run);

}  // namespace clearhead
