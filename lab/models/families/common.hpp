// What most families' files have in common, which they took from Llama's.
#pragma once

#include "lab/models/families/family.hpp"

namespace clearhead {

// A size for which the type has no default.
constexpr int64_t size_needed = -1;

// Leaves the size as it is if the file has none.
void read_size(const Json& file, const std::string& key, int64_t& size);

// A config whose vocabulary, layers, width, heads and MLP are all needed, and which has no QK-Norm.
GPTConfig llama_like(int64_t positions);
// The sizes, the tying, eps and RoPE, over the type's defaults.
GPTConfig read_like_llama(const Json& file, GPTConfig defaults);
Json write_like_llama(const GPTConfig& config);
// Llama's names, with these in addition or instead.
WeightNames names_like_llama(std::map<std::string, std::string> own = {});

}  // namespace clearhead
