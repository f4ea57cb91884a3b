// Multi-head latent attention, from DeepSeek-V2. Keys and values are made from one short vector c
// for each token, and position is carried by a small rotary key that all heads share:
//
//   cq = RMSNorm(W_dq x)    qC = W_uq cq    qR = RoPE(W_qr cq)
//   c  = RMSNorm(W_dkv x)   kC = W_uk c     kR = RoPE(W_kr x)     v = W_uv c
//
//   logit = (qC · kC + qR · kR) / √(d + d_rope)
#pragma once

#include "../layers.hpp"
#include "qk_norm.hpp"
#include "self_attention.hpp"

namespace clearhead {

class LatentAttention : public SelfAttention {
 public:
  explicit LatentAttention(const AttentionLayerOptions& options, RandomKey key = next_key());

  // With a cache it keeps c and kR instead of keys and values, unless a stabiliser must see keys.
  Tensor forward(const Tensor& x, const AttentionCall& call) const override;
  Tensor logit_bound() const override;
  std::vector<LogitPath> logit_paths() const override;

 private:
  struct Projections {
    Tensor content_q;       // [batch, heads, length, d]
    QueriesAndKeys rotary;  // [batch, heads or 1, length, d_rope]
    Tensor latent;          // [batch, length, kv_rank]
  };

  Tensor weight(const Tensor& matrix, const AttentionCall& call) const;
  Projections project(const Tensor& x, const AttentionCall& call) const;
  Tensor attend_expanded(const Projections& parts, const AttentionCall& call) const;
  Tensor attend_absorbed(const Projections& parts, const AttentionCall& call) const;
  double scale() const;

  std::optional<RMSNorm> q_latent_norm_;  // absent with direct queries
  RMSNorm kv_latent_norm_;
  std::unique_ptr<QKNorm> content_norm_, rotary_norm_;
  Tensor down_, q_up_, kv_up_, out_;
};

}  // namespace clearhead
