// SwiGLU:   y = gate · σ(gate) · up.
#include "nn/ops/fused.hpp"

namespace clearhead {
namespace {

Tensor gate_half(const Tensor& x) { return slice(x, -1, 0, x.size(-1) / 2); }
Tensor up_half(const Tensor& x) { return slice(x, -1, x.size(-1) / 2, x.size(-1)); }

}  // namespace

Tensor composed::swiglu(const Tensor& gate_and_up) {
  const Tensor x = widened(gate_and_up);
  return (silu(gate_half(x)) * up_half(x)).to(gate_and_up.dtype());
}

// σ′ = σ · (1 − σ), so (gate · σ)′ = σ · (1 + gate · (1 − σ)).
Tensor by_hand::swiglu_backward(const Tensor& dy, const Tensor& gate_and_up) {
  require_halves("swiglu_backward", gate_and_up);
  const Tensor gate = widened(gate_half(gate_and_up)), up = up_half(gate_and_up), s = sigmoid(gate);
  require_gradient_shape("swiglu_backward", dy, gate.shape());
  const Tensor dgate = s * (1 + gate * (1 - s)) * up * dy, dup = s * gate * dy;
  return cat({dgate, dup}, -1);
}

Tensor swiglu(const Tensor& gate_and_up) {
  require_halves("swiglu", gate_and_up);
  const Tensor x = detach(gate_and_up);
  const Tensor y = empty_like(gate_half(x));
  backend(x).swiglu(gate_half(x), up_half(x), y);
  return record(
      "swiglu", y, {gate_and_up}, save(x),
      [](const Tensor& dy, const Tensor& x) {
        Tensor dx = raw::recycle(x);
        backend(x).swiglu_backward(gate_half(x), up_half(x), dy, gate_half(dx), up_half(dx));
        return dx;
      },
      [](const Tensors& in) { return composed::swiglu(in[0]); });
}

}  // namespace clearhead
