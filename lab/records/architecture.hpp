// A GPTConfig as settings, which flags, run.json and config.json all read.
#pragma once

#include "lab/records/setting.hpp"

namespace clearhead {

// The window of a family's block, until the run's context is known.
constexpr int64_t half_the_context = -1;

// Those that a run has flags for.
Settings architecture_flags(GPTConfig& config);
// All that decide what a trained model computes.
Settings architecture_settings(GPTConfig& config);

// The settings in which `config` differs from `other`, with its values.
nlohmann::json differences(GPTConfig config, GPTConfig other);

}  // namespace clearhead
