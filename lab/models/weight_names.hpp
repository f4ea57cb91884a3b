// Our weights under the names, and in the layouts, that Hugging Face folders give them.
#pragma once

#include "lab/models/families/family.hpp"
#include "nn/gpt.hpp"

namespace clearhead {

// One tensor of a file. Its rows are those of its parts: the first group of each, then the second…
struct StoredWeight {
  Shape shape() const;
  Tensor joined() const;                 // a view, if there is one part
  void fill(const Tensor& whole) const;  // and so the model

  Tensors parts;  // views
  int64_t groups = 1;
  int64_t stacked = 0;  // if set, the rows are divided among so many matrices, along a first axis
};

using StoredWeights = std::map<std::string, StoredWeight>;

// With the blocks' buffers.
StoredWeights stored_weights(const GPT& model, const Family& family);
StoredWeights stored_gradients(const GPT& model, const Family& family);
NamedTensors joined(const StoredWeights& weights);

std::string stored_embedding_name(const Family& family);

// Masks and RoPE's frequencies, which some files hold though they are no weights.
bool is_stored_constant(std::string_view name);

}  // namespace clearhead
