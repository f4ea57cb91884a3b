// Linear, with all three of its products in FP8. Each tensor is first scaled so that its largest
// magnitude is the format's. Gradients span a wider range than activations and weights do, so they
// take e5m2, with a bit more of exponent, and the others e4m3.
#include "nn/ops/fused.hpp"
#include "nn/ops/linear_mode.hpp"

namespace clearhead {
namespace {

struct Scaled {
  static Scaled of(const Tensor& matrix, Fp8 format) {
    const DType wide = arithmetic_dtype(matrix.dtype());
    const double limit = format == Fp8::e4m3 ? 448 : 57344;
    const Tensor found =
        matrix.numel() == 0 ? zeros({}, wide, matrix.device())
                            : raw::reduce(Reduction::largest_magnitude, matrix, {true, true}, wide);
    const Tensor largest = maximum(reshape(found, {}), 1e-30);
    return {matrix, limit / largest, largest / limit, format};
  }

  Scaled transposed() const { return {raw::transpose(values, 0, 1), multiplier, scale, format}; }
  Fp8Matrix for_kernel() const { return {values, multiplier, scale, format == Fp8::e5m2}; }
  Tensor rounded() const { return round_to_fp8(widened(values) * multiplier, format); }

  Tensor values, multiplier, scale;
  Fp8 format;
};

Tensor fp8_product(const Scaled& a, const Scaled& b, DType dtype) {
  Tensor y = empty({a.values.size(0), b.values.size(1)}, dtype, a.values.device());
  if (backend(y).matmul_fp8(a.for_kernel(), b.for_kernel(), y)) return y;
  return (matmul(a.rounded(), b.rounded()) * (a.scale * b.scale)).to(dtype);
}

}  // namespace

Tensor fp8_linear(const Tensor& x, const Tensor& weight) {
  check_linear(x, weight);
  const Scaled input = Scaled::of(raw::reshape(x, as_rows(x.shape())).alias(), Fp8::e4m3);
  const Scaled w = Scaled::of(rounded_weight(weight, x.dtype()), Fp8::e4m3);
  const Tensor y = fp8_product(input, w.transposed(), x.dtype());
  return record(
      "fp8_linear", raw::reshape(y, x.shape().with(x.rank() - 1, weight.size(0))), {x, weight},
      save(input.values, input.multiplier, input.scale, w.values, w.multiplier, w.scale),
      [shape = x.shape(), dtype = weight.dtype()](
          const Tensor& upstream, const Tensor& rows, const Tensor& rows_multiplier,
          const Tensor& rows_scale, const Tensor& matrix, const Tensor& multiplier,
          const Tensor& scale, const Needs& needs) {
        const Scaled dy =
            Scaled::of(raw::reshape(upstream, as_rows(upstream.shape())).alias(), Fp8::e5m2);
        Tensors gradients(2);
        if (needs[0])
          gradients[0] = raw::reshape(
              fp8_product(dy, {matrix, multiplier, scale, Fp8::e4m3}, rows.dtype()), shape);
        if (needs[1])
          gradients[1] =
              fp8_product(dy.transposed(), {rows, rows_multiplier, rows_scale, Fp8::e4m3}, dtype);
        return gradients;
      },
      [](const Tensors& in) { return composed::linear(in[0], in[1]); });
}

}  // namespace clearhead
