// What an inspection's numbers mean, in sentences. docs/real-models.md gives the thresholds.
#pragma once

#include "lab/inference/inspection.hpp"

namespace clearhead {

// Faults first, the gravest leading, and then what heads are doing. It needs the heads' jobs too.
std::vector<std::string> findings_of(const Inspection& found, const GPTConfig& config);

}  // namespace clearhead
