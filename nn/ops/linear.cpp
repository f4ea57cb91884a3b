// Linear:   y = x · Wᵀ.
#include "nn/ops/fused.hpp"
#include "nn/ops/linear_mode.hpp"

namespace clearhead {

Tensor composed::linear(const Tensor& x, const Tensor& weight) {
  return matmul(x, transpose(weight.to(x.dtype()), 0, 1));
}

// dx = dy · W, and dW = dyᵀ · x, which sums over every row of the batch.
Tensors by_hand::linear_backward(const Tensor& dy, const Tensor& x, const Tensor& weight) {
  check_linear(x, weight);
  require_gradient_shape("linear_backward", dy, x.shape().with(x.rank() - 1, weight.size(0)));
  const auto rows = [](const Tensor& u) { return reshape(widened(u), as_rows(u.shape())); };
  return {matmul(widened(dy), widened(weight)), matmul(transpose(rows(dy), 0, 1), rows(x))};
}

Tensor linear(const Tensor& x, const Tensor& weight) {
  check_linear(x, weight);
  if (runs_in_fp8(x, weight)) return fp8_linear(x, weight);
  const Tensor rows = raw::reshape(x, as_rows(x.shape()));
  const Tensor rounded = rounded_weight(weight, x.dtype());
  const Tensor y = raw::matmul(rows, raw::transpose(rounded, 0, 1), x.dtype());
  return record(
      "linear", raw::reshape(y, x.shape().with(x.rank() - 1, weight.size(0))), {x, weight},
      save(rows, rounded),
      [shape = x.shape(), dtype = weight.dtype()](const Tensor& upstream, const Tensor& x,
                                                  const Tensor& weight, const Needs& needs) {
        const Tensor dy = raw::reshape(upstream, as_rows(upstream.shape()));
        Tensor dx, dweight;
        if (needs[0]) dx = raw::reshape(raw::matmul(dy, weight, x.dtype()), shape);
        if (const Tensor& total = needs.running_totals[1]; total.defined()) {
          raw::add_matmul(total, raw::transpose(dy, 0, 1), x);
        } else if (needs[1]) {
          dweight = raw::matmul(raw::transpose(dy, 0, 1), x, dtype);
        }
        return Tensors{dx, dweight};
      },
      [](const Tensors& in) { return composed::linear(in[0], in[1]); });
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Tensor y = linear(x, weight);
  return bias.defined() ? y + bias.to(y.dtype()) : y;
}

}  // namespace clearhead
