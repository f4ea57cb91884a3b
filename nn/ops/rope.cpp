// RoPE:   y = R(θ) · x for each pair of channels, where θ is the position times the pair's
// frequency. R(mθ) q · R(nθ) k = q · R((n − m)θ) k, so a logit depends only on the distance n − m.
#include "nn/ops/fused.hpp"

namespace clearhead {

Rotation rope_angles(const Tensor& positions, int64_t size, DType dtype, double base) {
  require(size > 0 && size % 2 == 0, "rope: channels turn in pairs, but there are {}", size);
  require(base > 0, "rope: the base must be positive, not {}", base);
  const Tensor frequencies =
      pow(base, arange(size / 2, DType::f64, positions.device()) * -2 / size);
  const Tensor angles = unsqueeze(detach(positions), -1) * frequencies;
  return {cos(angles).to(arithmetic_dtype(dtype)), sin(angles).to(arithmetic_dtype(dtype))};
}

Tensor composed::rope(const Tensor& x, const Rotation& rotation) {
  const int64_t half = x.size(-1) / 2;
  const Tensor a = slice(x, -1, 0, half);
  const Tensor b = slice(x, -1, half, 2 * half);
  const auto& [cos, sin] = rotation;
  return cat({a * cos - b * sin, b * cos + a * sin}, -1).to(x.dtype());
}

// dx = R(θ)ᵀ · dy, and a rotation's transpose is its inverse, R(−θ).
Tensor by_hand::rope_backward(const Tensor& dy, const Rotation& rotation) {
  require_halves("rope_backward", dy);
  return composed::rope(dy, {rotation.cos, -rotation.sin});
}

Tensor rope(const Tensor& x, const Rotation& rotation) {
  require_rows("rope", x);
  const auto turn = [](const Tensor& x, const Tensor& cos, const Tensor& sin, bool backwards) {
    Tensor y = raw::empty_in_order(x);
    backend(x).rope(x, angles_for("rope", x, cos), angles_for("rope", x, sin), backwards, y);
    return y;
  };
  const auto& [cos, sin] = rotation;
  return record(
      "rope", turn(x, cos, sin, false), {x, cos, sin}, save(cos, sin),
      [turn](const Tensor& dy, const Tensor& cos, const Tensor& sin) {
        return Tensors{turn(dy, cos, sin, true), {}, {}};
      },
      [](const Tensors& in) {
        return composed::rope(in[0], {in[1], in[2]});
      });
}

}  // namespace clearhead
