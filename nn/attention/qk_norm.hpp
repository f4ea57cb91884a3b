// A logit is |q| · |k| · cos(angle) / √d. Training is free to grow |q| and |k| without limit, and
// then the softmax saturates. Every form of QK-Norm takes that freedom away.
#pragma once

#include "../../autograd/ops/binary.hpp"
#include "../module.hpp"
#include "../ops/rope.hpp"
#include "options.hpp"

namespace clearhead {

// [batch, heads, length, d] and [batch, kv_heads, length, d].
struct QueriesAndKeys {
  Tensor q, k;
};

// The base is the form `none`.
class QKNorm : public Module {
 public:
  explicit QKNorm(const AttentionLayerOptions& layer) : layer_(layer) {}

  // Normalises and rotates, in the configured order. An undefined rotation means no RoPE.
  virtual QueriesAndKeys forward(const QueriesAndKeys& x, const Rotation& rotation) const;
  // What q · k is multiplied by.
  virtual double scale() const;
  // On the size of a logit: one for all the heads, or one for each.
  virtual std::optional<Operand> bound() const { return std::nullopt; }

 protected:
  virtual QueriesAndKeys normalise(const QueriesAndKeys& x) const { return x; }
  // That and then plain RoPE. A form whose kernel can do both in one pass overrides it.
  virtual QueriesAndKeys normalise_and_turn(const QueriesAndKeys& x,
                                            const Rotation& rotation) const;

  AttentionLayerOptions layer_;
};

// The options must be resolved.
std::unique_ptr<QKNorm> make_qk_norm(const AttentionLayerOptions& layer);

}  // namespace clearhead
