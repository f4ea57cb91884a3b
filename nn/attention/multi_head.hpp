#pragma once

#include "qk_norm.hpp"
#include "self_attention.hpp"

namespace clearhead {

// Multi-head attention, with grouped queries where there are fewer kv_heads than heads.
class MultiHeadAttention : public SelfAttention {
 public:
  explicit MultiHeadAttention(const AttentionLayerOptions& options, RandomKey key = next_key());

  Tensor forward(const Tensor& x, const AttentionCall& call) const override;
  Tensor logit_bound() const override;
  std::vector<LogitPath> logit_paths() const override;

 private:
  Tensors project(const Tensor& x, const Tensor& weight, const AttentionCall& call) const;

  Tensor qkv_, qkv_bias_;
  std::unique_ptr<QKNorm> qk_norm_;
  Tensor out_, out_bias_;
};

struct QKNormAttentionOptions {
  Tensor mask = {};  // as in AttentionOptions
  bool causal = false;
  bool rope = false;
};

// Self-attention with RMS QK-Norm, ready to drop into a model of your own. Its weights are
// q, k, v, out, qk_norm.q_gain and qk_norm.k_gain.
class QKNormAttention : public Module {
 public:
  QKNormAttention(int64_t d_model, int64_t heads, double eps = 1e-6, RandomKey key = next_key());

  // x is [batch, length, d_model].
  Tensor forward(const Tensor& x, const QKNormAttentionOptions& options = {}) const;
  AttentionResult forward_with_statistics(const Tensor& x,
                                          const QKNormAttentionOptions& options = {}) const;

 private:
  Tensor run(const Tensor& x, const QKNormAttentionOptions& options, Pass& pass) const;

  MultiHeadAttention attention_;
  int64_t head_size_;
};

}  // namespace clearhead
