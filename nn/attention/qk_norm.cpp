#include "nn/attention/qk_norm.hpp"

#include <cmath>

#include "nn/attention/positions.hpp"
#include "nn/layers.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

QueriesAndKeys turned(const QueriesAndKeys& x, const Rotation& rotation,
                      const AttentionLayerOptions& layer) {
  return {rotated(x.q, rotation, layer), rotated(x.k, rotation, layer)};
}

// The forms that bring a vector to a root mean square of 1, and then multiply it by a gain.
class GainedNorm : public QKNorm {
 public:
  // A gain's shape is empty for none.
  GainedNorm(const AttentionLayerOptions& layer, const Shape& q_shape, const Shape& k_shape)
      : QKNorm(layer), q_gain_(add_gain("q_gain", q_shape)), k_gain_(add_gain("k_gain", k_shape)) {}

  // A vector of d channels with RMS 1 has length √d, and a gain stretches it by ‖γ‖∞ at most.
  // RoPE keeps lengths. So |q · k| / √d ≤ √d · ‖γ_q‖∞ · ‖γ_k‖∞.
  std::optional<Operand> bound() const override {
    const double at_unit_gain = static_cast<double>(layer_.head_size) * scale();
    if (!q_gain_.defined()) return at_unit_gain;
    return at_unit_gain * largest_for_each_head(q_gain()) * largest_for_each_head(k_gain());
  }

 protected:
  Tensor q_gain() const { return whole_gain(q_gain_, layer_.gains_from_zero); }
  Tensor k_gain() const { return whole_gain(k_gain_, layer_.gains_from_zero); }

 private:
  Tensor add_gain(const std::string& name, const Shape& shape) {
    return shape.empty()
               ? Tensor()
               : add_parameter(name, constant_weights(shape, layer_.gains_from_zero ? 0 : 1),
                               Role::gain);
  }

  Tensor largest_for_each_head(const Tensor& gain) const {
    const Tensor largest = amax(abs(reshape(gain, {-1, layer_.head_size})), {1});
    return repeat_interleave(largest, layer_.heads / largest.size(0), 0);
  }

  Tensor q_gain_, k_gain_;
};

// rms and rms-fixed
class HeadRMS : public GainedNorm {
 public:
  HeadRMS(const AttentionLayerOptions& layer, const Shape& gain) : GainedNorm(layer, gain, gain) {}

 protected:
  QueriesAndKeys normalise_and_turn(const QueriesAndKeys& x,
                                    const Rotation& rotation) const override {
    return {rms_norm_rope(x.q, q_gain(), layer_.eps, rotation),
            rms_norm_rope(x.k, k_gain(), layer_.eps, rotation)};
  }

  QueriesAndKeys normalise(const QueriesAndKeys& x) const override {
    return {rms_norm(x.q, q_gain(), layer_.eps), rms_norm(x.k, k_gain(), layer_.eps)};
  }
};

// rms-full: one norm over all the heads together.
class FullRMS : public GainedNorm {
 public:
  explicit FullRMS(const AttentionLayerOptions& layer)
      : GainedNorm(layer, {layer.heads * layer.head_size}, {layer.kv_heads * layer.head_size}) {}

  // One head may take all of the length, √(heads · d).
  std::optional<Operand> bound() const override {
    return *GainedNorm::bound() * std::sqrt(static_cast<double>(layer_.heads * layer_.kv_heads));
  }

 protected:
  QueriesAndKeys normalise(const QueriesAndKeys& x) const override {
    return {across_heads(x.q, q_gain()), across_heads(x.k, k_gain())};
  }

 private:
  Tensor across_heads(const Tensor& x, const Tensor& gain) const {
    const Tensor by_token = transpose(x, 1, 2);
    const Tensor joined = reshape(by_token, {x.size(0), x.size(2), gain.size(0)});
    return transpose(reshape(rms_norm(joined, gain, layer_.eps), by_token.shape()), 1, 2);
  }
};

// layernorm, with gains [d], and layernorm-per-head, with gains [heads, d].
class HeadLayerNorm : public GainedNorm {
 public:
  using GainedNorm::GainedNorm;

 protected:
  QueriesAndKeys normalise(const QueriesAndKeys& x) const override {
    return normalise_and_turn(x, {});
  }

  QueriesAndKeys normalise_and_turn(const QueriesAndKeys& x,
                                    const Rotation& rotation) const override {
    const HeadNorm form = {.eps = layer_.eps, .centred = true};
    return {head_norm(x.q, q_gain(), form, rotation), head_norm(x.k, k_gain(), form, rotation)};
  }
};

// The forms whose logit is a learned temperature times cos(q, k). It is folded into q.
class UnitLength : public QKNorm {
 public:
  using QKNorm::QKNorm;

  double scale() const override { return 1; }
  std::optional<Operand> bound() const override { return abs(temperature()); }

 protected:
  virtual Tensor temperature() const = 0;  // [heads], or [1]

  QueriesAndKeys normalise(const QueriesAndKeys& x) const override {
    return normalise_and_turn(x, {});
  }

  // RMSNorm gives the length √d, so a gain of 1 / √d gives 1. This eps floors a length at 1e-12.
  QueriesAndKeys normalise_and_turn(const QueriesAndKeys& x,
                                    const Rotation& rotation) const override {
    const auto d = static_cast<double>(x.q.size(3));
    const HeadNorm form = {.eps = 1e-24 / d};
    const Tensor unit =
        full({x.q.size(3)}, 1 / std::sqrt(d), arithmetic_dtype(x.q.dtype()), x.q.device());
    const Tensor tau = temperature();
    return {head_norm(x.q, (tau.numel() == 1 ? tau : unsqueeze(tau, 1)) * unit, form, rotation),
            head_norm(x.k, unit, form, rotation)};
  }
};

class Cosine : public UnitLength {
 public:
  explicit Cosine(const AttentionLayerOptions& layer)
      : UnitLength(layer),
        log_temperature_(add_parameter("log_temperature", full({layer.heads}, std::log(10)))) {}

 protected:
  Tensor temperature() const override { return exp(minimum(log_temperature_, std::log(100))); }

 private:
  Tensor log_temperature_;
};

class L2 : public UnitLength {
 public:
  explicit L2(const AttentionLayerOptions& layer) : UnitLength(layer) {
    const auto length = static_cast<double>(layer.context);
    temperature_ = add_parameter("temperature", full({1}, std::log2(length * length - length)));
  }

 protected:
  Tensor temperature() const override { return temperature_; }

 private:
  Tensor temperature_;
};

}  // namespace

QueriesAndKeys QKNorm::forward(const QueriesAndKeys& x, const Rotation& rotation) const {
  if (!rotation.defined()) return normalise(x);
  if (layer_.qk_norm_order == QKNormOrder::after_rope)
    return normalise(turned(x, rotation, layer_));
  const bool is_plain_rope = !layer_.rope.adjacent_pairs && layer_.rope.share == 1;
  return is_plain_rope ? normalise_and_turn(x, rotation) : turned(normalise(x), rotation, layer_);
}

QueriesAndKeys QKNorm::normalise_and_turn(const QueriesAndKeys& x, const Rotation& rotation) const {
  return turned(normalise(x), rotation, layer_);
}

double QKNorm::scale() const {
  return 1 / std::sqrt(layer_.logit_divisor > 0 ? layer_.logit_divisor
                                                : static_cast<double>(layer_.head_size));
}

std::unique_ptr<QKNorm> make_qk_norm(const AttentionLayerOptions& layer) {
  const int64_t d = layer.head_size;
  switch (layer.qk_norm) {
    case QKNormForm::none: break;
    case QKNormForm::rms: return std::make_unique<HeadRMS>(layer, Shape{d});
    case QKNormForm::rms_fixed: return std::make_unique<HeadRMS>(layer, Shape{});
    case QKNormForm::rms_full: return std::make_unique<FullRMS>(layer);
    case QKNormForm::layernorm: return std::make_unique<HeadLayerNorm>(layer, Shape{d}, Shape{d});
    case QKNormForm::layernorm_per_head:
      return std::make_unique<HeadLayerNorm>(layer, Shape{layer.heads, d},
                                             Shape{layer.kv_heads, d});
    case QKNormForm::cosine: return std::make_unique<Cosine>(layer);
    case QKNormForm::l2: return std::make_unique<L2>(layer);
  }
  return std::make_unique<QKNorm>(layer);
}

}  // namespace clearhead
