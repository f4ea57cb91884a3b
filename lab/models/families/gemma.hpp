// What the three Gemmas share. gemma.cpp has the first three of these, and gemma2.cpp the rest.
#pragma once

#include "lab/models/families/common.hpp"

namespace clearhead {

GPTConfig with_gemma_parts(GPTConfig config);
// All but RoPE. `activation_key` is the one that the type reads.
GPTConfig read_like_gemma(const Json& file, GPTConfig defaults, const char* activation_key);
Json write_like_gemma(const GPTConfig& config, const char* activation_key);

// The same, with a norm after each branch, a window, a scale for the logits and a cap on the
// output.
GPTConfig with_gemma2_sizes(GPTConfig config, int64_t vocabulary, int64_t positions);
GPTConfig read_like_gemma2(const Json& file, GPTConfig defaults);
Json write_like_gemma2(const GPTConfig& config);
WeightNames names_like_gemma2();

}  // namespace clearhead
