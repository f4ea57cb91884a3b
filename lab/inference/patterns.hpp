// Where each head looks: the attention weights that the fused kernel never holds.
#pragma once

#include "lab/tasks/task.hpp"
#include "lab/tokens/tokenizer.hpp"

namespace clearhead {

// For ids [batch, length]: each layer's weights, [batch, heads, queries, keys], as they are after
// the model's stabilisers have acted.
Tensors attention_patterns(const GPT& model, const Tensor& ids);

constexpr int64_t most_pattern_tokens = 64;

// For ids [length] or [batch, length], on any device, the first window's first T ≤ 64 tokens: `ids`
// [T], `patterns` [layers, heads, T, T], and in the metadata `tokens`, their texts as a JSON list.
TensorFile sample_patterns(const GPT& model, const Tensor& ids, const Tokenizer& tokenizer = {});

// The same for one example of any task, with positions in place of ids. It is empty unless every
// attention layer has the same number of queries and keys. But of a model with cross-attention it
// has only those layers, as `cross_patterns` [layers, heads, queries, keys]. The metadata then has
// the JSON lists `layers`, `query_tokens` and `key_tokens`.
TensorFile sample_patterns(const Task& task, Tensors example, Device device);

}  // namespace clearhead
