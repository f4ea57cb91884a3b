// A flag that is given either has its effect or is refused. This finds those that would have none.
#pragma once

#include "lab/training/run_setup.hpp"

namespace clearhead {

// The settings must be resolved.
IdleFlags idle_flags_of(const RunSetup& run);
// Those of the flags about text and its files that a task other than text does not use.
IdleFlags idle_text_flags(const TaskKind& kind, const Files& files, DataFormat format);

}  // namespace clearhead
