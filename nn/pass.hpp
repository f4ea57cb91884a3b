// What goes into one forward pass besides the tokens, and what comes out besides the logits.
#pragma once

#include "../tensor/safetensors.hpp"
#include "attention/cache.hpp"

namespace clearhead {

// How a metric from the parts of a batch becomes one for the whole.
enum class Combine : std::uint8_t { mean, max, sum };

struct Metric {
  Tensor value() const;  // one that each layer reported has the layers as its first axis

  Tensors reports;
  bool per_layer = false;
  Combine combine = Combine::mean;
  std::vector<std::string> names = {};  // of the attention layer that gave each row of value()
};

struct Pass {
  // Metrics stay on the device: reading one here would make the host wait in mid-step.
  void report(const std::string& name, const Tensor& value, Combine combine = Combine::mean);
  Tensor metric(const std::string& name) const;
  // Takes in the metrics of another equal part of the batch, when `parts` are already here.
  void merge_metrics(const Pass& other, int64_t parts);

  void add_loss(const Tensor& term) { extra_losses.push_back(term); }
  // Does nothing without a noise_counter. Each place in a model has a `site` of its own.
  Tensor dropout(const Tensor& x, double p, int64_t site) const;
  int64_t first_position() const { return cache != nullptr ? cache->length() : 0; }

  std::optional<DType> matmul_dtype = {};  // bf16 for mixed precision
  Tensor noise_counter = {};               // see dropout(); without one, dropout is off
  KVCache* cache = nullptr;                // the tokens then continue those that it holds
  bool last_logits_only = false;           // which is all that sampling needs
  bool recompute = false;                  // each block keeps only its input: see recompute()
  bool statistics = false;                 // reports max_logit, entropy, logit_bound and log_z
  bool probes = false;                     // reports the costlier ones: see docs/files.md
  bool patterns =
      false;  // reports patterns: attention's weights, [layers, batch, heads, queries, keys]

  std::map<std::string, Metric> metrics = {};
  Tensors extra_losses = {};
  // When a text goes through the cache in pieces, its whole length, on which dynamic RoPE depends.
  int64_t text_length = 0;
  std::string attention_name = {};  // of the layer that is running, such as "decoder.1.cross"
  Tensor real_tokens = {};          // of the stack that is running: see StackInputs
};

// One attention layer's place in a pass.
struct Site {
  void report(const std::string& name, const Tensor& value, Combine combine = Combine::mean) const;
  // Statistics and caches are kept under this name, so several stacks can share a pass.
  std::string name() const {
    return pass.attention_name.empty() ? std::to_string(layer) : pass.attention_name;
  }

  Pass& pass;
  int64_t layer = 0;  // among its stack's attention layers, of which cross-attention is one
  Tensor mask = {};   // the layer's, as in AttentionOptions, for on_queries_and_keys
};

}  // namespace clearhead
