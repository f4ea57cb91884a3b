// RMSNorm:   y = x̂ · gain,   where x̂ = x / r and r = √(mean(x²) + eps).
#include "nn/ops/fused.hpp"

namespace clearhead {

Tensor composed::rms_norm(const Tensor& x, const Tensor& gain, double eps) {
  const Tensor wide = widened(x);
  const Tensor x_hat = wide * rsqrt(mean(wide * wide, {-1}, keep_dims) + eps);
  return (gain.defined() ? x_hat * gain : x_hat).to(x.dtype());
}

// Scaling x leaves y unchanged, so dx is g = dy · gain without its component along x̂.
Tensors by_hand::rms_norm_backward(const Tensor& dy, const Tensor& x, const Tensor& gain,
                                   double eps) {
  require_gradient_shape("rms_norm_backward", dy, x.shape());
  const Tensor r = sqrt(mean(widened(x) * x, {-1}, keep_dims) + eps), x_hat = x / r;
  const Tensor g = gain.defined() ? widened(dy) * gain : dy;
  const Tensor along_x_hat = mean(g * x_hat, {-1}, keep_dims);
  const Tensor dx = (g - x_hat * along_x_hat) / r;
  return {dx, gain.defined() ? sum_to(dy * x_hat, gain.shape()) : Tensor()};
}

Tensor rms_norm(const Tensor& x, const Tensor& gain, double eps, std::optional<DType> result) {
  require(is_floating(result.value_or(DType::f32)), "rms_norm: the result must be floating-point");
  return fused_norm({"rms_norm", eps, false}, x, gain, {}, result.value_or(x.dtype()),
                    [eps](const Tensors& in) { return composed::rms_norm(in[0], in[1], eps); });
}

// QK-Norm is y = rope(rms_norm(x)), on the same rungs.
Tensor composed::rms_norm_rope(const Tensor& x, const Tensor& gain, double eps,
                               const Rotation& rotation) {
  return composed::rope(composed::rms_norm(widened(x), gain, eps), rotation).to(x.dtype());
}

Tensors by_hand::rms_norm_rope_backward(const Tensor& dy, const Tensor& x, const Tensor& gain,
                                        double eps, const Rotation& rotation) {
  return rms_norm_backward(rope_backward(dy, rotation), x, gain, eps);
}

Tensor rms_norm_rope(const Tensor& x, const Tensor& gain, double eps, const Rotation& rotation) {
  require(rotation.defined(), "rms_norm_rope: the rotation is undefined");
  return fused_norm({"rms_norm_rope", eps, false}, x, gain, rotation, x.dtype(),
                    [eps](const Tensors& in) {
                      return composed::rms_norm_rope(in[0], in[1], eps, {in[2], in[3]});
                    });
}

}  // namespace clearhead
