#include "nn/attention/positions.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

// How much of its own frequency each pair keeps, from 0 to 1; the rest is divided by the factor. A
// pair that turned many times in the original context has seen every angle, and needs no slowing.
Tensor share_kept(const Tensor& pairs, const Tensor& frequencies,
                  const AttentionLayerOptions& layer) {
  const RopeScaling& scaling = layer.rope.scaling;
  const double turns_at_one =
      static_cast<double>(scaling.original_positions) / (2 * std::numbers::pi);
  if (scaling.kind == RopeScaling::Kind::linear) return zeros_like(pairs);
  if (scaling.kind == RopeScaling::Kind::llama3) {  // blends in a line, by the turns
    const double range = std::max(scaling.fast_turns - scaling.slow_turns, 1e-9);
    return clamp((frequencies * turns_at_one - scaling.slow_turns) / range, 0, 1);
  }
  // YaRN blends in a line by the pair's number, and so by the logarithm of the turns.
  const auto size = static_cast<double>(layer.rotary_size());
  const auto pair_that_turns = [&](double turns) {
    return size / 2 * std::log(turns_at_one / turns) / std::log(layer.rope.base);
  };
  double first = pair_that_turns(scaling.fast_turns), last = pair_that_turns(scaling.slow_turns);
  first = std::max(scaling.whole_pairs ? std::floor(first) : first, 0.0);
  last = std::min(scaling.whole_pairs ? std::ceil(last) : last, size - 1);
  return 1 - clamp((pairs - first) / (first == last ? 0.001 : last - first), 0, 1);
}

// Dynamic NTK scaling raises the base once a text is longer than the original positions. The
// fastest pair then keeps its frequency, and the slowest one's is divided by `stretch`.
double dynamic_base(const AttentionLayerOptions& layer, int64_t text_length) {
  const RopeScaling& scaling = layer.rope.scaling;
  const double ratio =
      static_cast<double>(text_length) / static_cast<double>(scaling.original_positions);
  const double stretch = 1 + scaling.factor * std::max(ratio - 1, 0.0);
  const auto size = static_cast<double>(layer.rotary_size());
  return layer.rope.base * std::pow(stretch, size / std::max(size - 2, 1.0));
}

Rotation rotation_of(const AttentionLayerOptions& layer, const Tensor& positions,
                     int64_t text_length, DType dtype) {
  const int64_t size = layer.rotary_size();
  const RopeScaling& scaling = layer.rope.scaling;
  if (size == 0) return {};
  if (scaling.kind == RopeScaling::Kind::none)
    return rope_angles(positions, size, dtype, layer.rope.base);
  if (scaling.kind == RopeScaling::Kind::dynamic)
    return rope_angles(positions, size, dtype, dynamic_base(layer, text_length));
  const Tensor pairs = arange(size / 2, DType::f64, positions.device());
  const Tensor frequencies = pow(layer.rope.base, pairs * -2 / size),
               kept = share_kept(pairs, frequencies, layer);
  const Tensor angles =
      unsqueeze(positions, -1) * (frequencies * (kept + (1 - kept) / scaling.factor));
  const auto lengthened = [&](const Tensor& x) {
    return (x * scaling.lengthening).to(arithmetic_dtype(dtype));
  };
  return {lengthened(cos(angles)), lengthened(sin(angles))};
}

// The last axis as a matrix of so many rows, read down its columns.
Tensor regrouped(const Tensor& x, int64_t rows) {
  const Shape split = x.shape().without(x.rank() - 1).followed_by({rows, x.size(-1) / rows});
  return reshape(transpose(reshape(x, split), -2, -1), x.shape());
}

}  // namespace

const Rotation& Rotations::of(const AttentionLayerOptions& layer) {
  const auto [place, is_new] = made_.try_emplace({layer.rope.base, layer.rope.scaling.kind});
  if (is_new) place->second = rotation_of(layer, positions_, text_length_, dtype_);
  return place->second;
}

Tensor rotated(const Tensor& x, const Rotation& rotation, const AttentionLayerOptions& layer) {
  const auto turned = [&](const Tensor& part) {
    if (!layer.rope.adjacent_pairs) return rope(part, rotation);
    return regrouped(rope(regrouped(part, part.size(-1) / 2), rotation), 2);
  };
  if (layer.rope.share == 1) return turned(x);
  const Tensors parts = split(x, {layer.rotary_size(), x.size(-1) - layer.rotary_size()}, -1);
  return cat({turned(parts[0]), parts[1]}, -1);
}

}  // namespace clearhead
