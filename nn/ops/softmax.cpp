// Softmax:   yᵢ = e^(xᵢ) / Σⱼ e^(xⱼ).
#include "nn/ops/fused.hpp"

namespace clearhead {
namespace {

// Softmax is blind to a shift, so subtracting the maximum changes nothing but keeps exp in range.
Tensor below_maximum(const Tensor& x, int64_t axis) {
  if (x.numel() == 0) return x;
  const Tensor largest = amax(detach(x), {axis}, keep_dims);
  return x - where(isfinite(largest), largest, 0);
}

}  // namespace

Tensor composed::softmax(const Tensor& x, int64_t axis) {
  const Tensor exponentials = exp(below_maximum(widened(x), axis));
  const Tensor total = sum(exponentials, {axis}, keep_dims);
  return (exponentials / where(total == 0, 1, total)).to(x.dtype());
}

// ∂yᵢ/∂xⱼ = yᵢ · (δᵢⱼ − yⱼ), so each dy is compared with its expected value under y. When one y is
// nearly 1, dx is nearly 0 everywhere: a saturated softmax passes no gradient.
Tensor by_hand::softmax_backward(const Tensor& dy, const Tensor& y, int64_t axis) {
  require_gradient_shape("softmax_backward", dy, y.shape());
  const Tensor expected = sum(widened(y) * dy, {axis}, keep_dims);
  return y * (dy - expected);
}

Tensor softmax(const Tensor& x, int64_t axis) {
  require_rows("softmax", x);
  const int along = resolve_axis("softmax", axis, x.rank());
  if (along != x.rank() - 1) return transpose(softmax(transpose(x, along, -1), -1), along, -1);
  const Tensor y = empty_like(x);
  backend(x).softmax(x, y);
  return record(
      "softmax", y, {x}, save(y),
      [](const Tensor& dy, const Tensor& y) {
        Tensor dx = empty_like(y);
        backend(y).softmax_backward(y, dy, dx);
        return dx;
      },
      [](const Tensors& in) { return composed::softmax(in[0], -1); });
}

Tensor log_softmax(const Tensor& x, int64_t axis) {
  require_rows("log_softmax", x);
  const Tensor shifted = below_maximum(widened(x), axis);
  return (shifted - log(sum(exp(shifted), {axis}, keep_dims))).to(x.dtype());
}

}  // namespace clearhead
