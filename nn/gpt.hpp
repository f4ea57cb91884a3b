// A causal stack of blocks, with an embedding before it and a head after it. By default it has
// RMSNorm, RoPE, SwiGLU, tied embeddings and no biases. GPTConfig can swap those for other
// families'.
#pragma once

#include "config.hpp"
#include "stack.hpp"

namespace clearhead {

class GPT : public Stack {
 public:
  explicit GPT(const GPTConfig& config = {}, uint64_t seed = 0);

  // From ids [batch, length] to logits for each next token, [batch, length, vocabulary].
  Tensor forward(const Tensor& ids, Pass& pass) const;
  Tensor forward(const Tensor& ids) const;

  // For windows [batch, length + 1]: the cross-entropy of each token given those before it, plus
  // any terms that stabilisers add. The pass's metric "loss" is the cross-entropy alone.
  Tensor loss(const Tensor& windows, Pass& pass) const;
  Tensor loss(const Tensor& windows) const;

  // Calls `step` inside every stabiliser's around_step and around_update.
  void run_step(const StepContext& context, const std::function<void()>& step) const {
    run_hooks({*this, context.pass, context.rate, context.proceed}, &context, step);
  }

  const GPTConfig& config() const { return config_; }
  Device device() const { return embedding_.table.device(); }
  DType dtype() const { return embedding_.table.dtype(); }

 private:
  Tensor embed(const Tensor& ids, const Pass& pass) const;
  Tensor unembed(const Tensor& x) const;

  GPTConfig config_;
  Embedding embedding_;
  Norm final_norm_;
  Tensor position_table_, output_table_;
};

}  // namespace clearhead
