// What most families' files have in common, which they took from Llama's.
#pragma once

#include "lab/models/families/family.hpp"
#include "lab/records/architecture.hpp"

namespace clearhead {

// A size for which the type has no default.
constexpr int64_t size_needed = -1;

// Leaves the size as it is if the file has none.
void read_size(const Json& file, const std::string& key, int64_t& size);

// Past the most that any real model has, and so past any overflow.
int64_t read_count(const Json& file, const std::string& key, int64_t fallback);
// Absent, it has the fallback; null, it is 0 for none.
double read_optional(const Json& file, const std::string& key, double fallback);
// Refuses any name but these.
Activation read_activation(const Json& file, const std::string& key,
                           const std::map<std::string, Activation>& names, Activation fallback);
// GELU under all its names, with or without a gate.
std::map<std::string, Activation> gelu_names(bool gated);
const char* activation_name(Activation activation);

// A config whose vocabulary, layers, width, heads and MLP are all needed, and which has no QK-Norm.
GPTConfig llama_like(int64_t positions);
// The sizes and the tying, over the type's defaults.
GPTConfig read_sizes(const Json& file, GPTConfig defaults);
Json write_sizes(const GPTConfig& config);
// Those, and the activation, RMSNorm's eps, RoPE and the padding token.
GPTConfig read_like_llama(const Json& file, GPTConfig defaults);
Json write_like_llama(const GPTConfig& config);
void read_attention_bias(const Json& file, GPTConfig& config);
void read_padding_token(const Json& file, int64_t fallback, GPTConfig& config);

// sliding_window, and layer_types. A file without the latter leaves `full_layers` as they are.
void read_window(const Json& file, int64_t fallback, GPTConfig& config);
Json write_window(const GPTConfig& config);
LayerSet every_nth_layer(int64_t n);  // counting from 1

// Llama's names, with these in addition or instead.
WeightNames names_like_llama(std::map<std::string, std::string> own = {});

}  // namespace clearhead
