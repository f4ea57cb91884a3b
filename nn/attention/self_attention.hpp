// What multi-head and latent attention have in common: everything from q, k and v onward.
#pragma once

#include <span>

#include "../ops/attention.hpp"
#include "../ops/rope.hpp"
#include "../stabiliser.hpp"
#include "options.hpp"

namespace clearhead {

// What a layer needs for one forward pass, besides its input.
struct AttentionCall {
  Site site;
  Rotation rotation = {};  // undefined for no RoPE
  AttentionOptions options = {};
  std::span<const Stabiliser> stabilisers = {};
  // For cross-attention: what the keys and values are made from, [batch, keys, width].
  Tensor source = {};
  std::string block = {};    // the name of the block, such as "decoder.1"
  int64_t dropout_site = 0;  // the block's dropouts take the next three numbers
};

// A logit is a sum of products of weight matrices, such as (W_q x) · (W_k y). Each product is a
// *path*, and the remedies that act on weights need to know no more than that.
struct LogitFactor {
  std::string name;
  Tensor weight;  // a view, [heads or fewer, rows, columns]
  bool per_head;  // or else several heads share it
};
using LogitPath = std::vector<LogitFactor>;

class SelfAttention : public Module {
 public:
  explicit SelfAttention(const AttentionLayerOptions& options) : options_(options.resolved()) {}
  const AttentionLayerOptions& options() const { return options_; }

  // From [batch, length, width] to the same.
  virtual Tensor forward(const Tensor& x, const AttentionCall& call) const = 0;

  // For each head, the largest logit that its gains allow. Undefined if there is none.
  virtual Tensor logit_bound() const = 0;
  virtual std::vector<LogitPath> logit_paths() const = 0;

 protected:
  // [batch, length, heads · size] to [batch, heads, length, size], and back.
  static Tensor split_heads(const Tensor& x, int64_t heads);
  static Tensor join_heads(const Tensor& x);
  // One of this module's matrices, as [heads, rows, columns].
  Tensor matrix_by_head(const std::string& name, int64_t heads) const;

  // Stabilisers, the cache, attention itself, and its metrics.
  static Tensor attend(Tensor q, Tensor k, Tensor v, double scale, const AttentionCall& call);
  // The same from logits that are already made, through the reference implementation.
  static Tensor attend_to_logits(const Tensor& logits, const Tensor& v, const AttentionCall& call);

  AttentionLayerOptions options_;
};

// Of the kind that the options name.
std::unique_ptr<SelfAttention> make_attention(const AttentionLayerOptions& options, RandomKey key);

}  // namespace clearhead
