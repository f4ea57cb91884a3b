// LayerNorm:   y = x̂ · gain + bias,   where x̂ = c / r, c = x − mean(x) and r = √(mean(c²) + eps).
// That is RMSNorm of c.
#include "nn/ops/fused.hpp"

namespace clearhead {
namespace {

Tensor centred(const Tensor& x) { return widened(x) - mean(widened(x), {-1}, keep_dims); }

}  // namespace

Tensor composed::layer_norm(const Tensor& x, const Tensor& gain, const Tensor& bias, double eps) {
  require_one_per_channel("layer_norm", "bias", x, bias);
  const Tensor y = composed::rms_norm(centred(x), gain, eps);
  return (bias.defined() ? y + bias : y).to(x.dtype());
}

// Shifting x leaves y unchanged too, so dx also loses its mean, which is mean(g) / r.
Tensors by_hand::layer_norm_backward(const Tensor& dy, const Tensor& x, const Tensor& gain,
                                     double eps) {
  const Tensors dc_and_dgain = rms_norm_backward(dy, centred(x), gain, eps);
  return {centred(dc_and_dgain[0]), dc_and_dgain[1], sum_to(widened(dy), {x.size(-1)})};
}

Tensor layer_norm(const Tensor& x, const Tensor& gain, const Tensor& bias, double eps) {
  return layer_norm_in(x.dtype(), x, gain, bias, eps);
}

Tensor layer_norm_in(DType result, const Tensor& x, const Tensor& gain, const Tensor& bias,
                     double eps) {
  const auto twin = [eps](const Tensors& in) {
    return composed::layer_norm(in[0], in[1], in[4], eps);
  };
  return fused_norm({"layer_norm", eps, true}, x, gain, {}, result, twin, bias);
}

}  // namespace clearhead
