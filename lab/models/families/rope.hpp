// RoPE in a config.json. `transformers` 4 writes rope_theta and rope_scaling, and 5 writes
// rope_parameters. Both read the former, so that is what we write.
#pragma once

#include "lab/support/json_file.hpp"
#include "nn/config.hpp"

namespace clearhead {

// As in `transformers`, rope_scaling takes the place of rope_parameters if it holds anything.
Json rope_parameters_of(const Json& file);
// The base, over the config's, and the scaling. The config must have its positions.
void read_rope_parameters(const Json& parameters, GPTConfig& config);
void read_rope(const Json& file, GPTConfig& config);
Json write_rope(const GPTConfig& config);

// YaRN's factor on lengths, 0.1 · strength · ln(factor) + 1.
double yarn_lengthening(double factor, double strength);

}  // namespace clearhead
