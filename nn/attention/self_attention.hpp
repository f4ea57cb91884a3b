// What multi-head and latent attention have in common: everything from q, k and v onward.
#pragma once

#include <span>

#include "../config.hpp"
#include "../ops/attention.hpp"
#include "../ops/rope.hpp"
#include "../stabiliser.hpp"

namespace clearhead {

struct AttentionCall {
  Site site;
  Rotation rotation = {};  // undefined for no RoPE
  AttentionOptions options = {};
  std::span<const Stabiliser> stabilisers = {};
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
  // The same from logits that are already made, through the twin.
  static Tensor attend_to_logits(const Tensor& logits, const Tensor& v, const AttentionCall& call);
};

// Of the kind that the config names.
std::unique_ptr<SelfAttention> make_attention(const GPTConfig& config, RandomKey key);

}  // namespace clearhead
