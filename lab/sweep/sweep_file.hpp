#pragma once

#include "lab/sweep/plan.hpp"

namespace clearhead {

// The contents of sweep.json, whose keys docs/files.md lists.
Json describe_sweep(const Sweep& sweep);

}  // namespace clearhead
