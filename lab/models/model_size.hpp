// How large a model would be, found without making room for it.
#pragma once

#include "nn/config.hpp"

namespace clearhead {

// In f32, and counted in f64 so that no size overflows it.
double least_weight_bytes(const GPTConfig& config);
void require_enough_memory(const GPTConfig& config, DType dtype = DType::f32);

}  // namespace clearhead
