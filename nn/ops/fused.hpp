// What the sources of the fused ops share. Not part of the public header.
#pragma once

#include "autograd/record.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"
#include "tensor/raw.hpp"

namespace clearhead {

// A kernel computes bf16 in f32 and rounds once, at the end. Its twin does the same.
inline Tensor widened(const Tensor& x) { return x.to(arithmetic_dtype(x.dtype())); }

// [..., n] as [rows, n].
inline Shape as_rows(const Shape& shape) {
  return {shape.without(static_cast<int>(shape.size()) - 1).numel(), shape.back()};
}

inline Shape logits_shape(const Tensor& q, const Tensor& k) { return q.shape().with(3, k.size(2)); }

// fused_norm.cpp. The norms are one kernel, with centring and rotation as options.
struct NormKind {
  const char* name;
  double eps;
  bool centred;
  bool allows_gain_by_head = false;
};
// The twin's inputs are {x, gain, cos, sin, bias}.
Tensor fused_norm(NormKind kind, const Tensor& x, const Tensor& gain, const Rotation& rotation,
                  DType result, Twin twin, const Tensor& bias = {});
// layer_norm.cpp. The kernel rounds its result to this dtype.
Tensor layer_norm_in(DType result, const Tensor& x, const Tensor& gain, const Tensor& bias,
                     double eps);

// checks.cpp. Each refuses arguments that do not fit, and says why.
void require_rows(std::string_view op, const Tensor& x);
void require_gradient_shape(std::string_view op, const Tensor& dy, const Shape& result);
void require_one_per_channel(std::string_view op, std::string_view what, const Tensor& x,
                             const Tensor& values);
void require_halves(std::string_view op, const Tensor& x);
void check_linear(const Tensor& x, const Tensor& weight);
void check_cross_entropy(const Tensor& logits, const Tensor& targets);
void check_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                     const AttentionOptions& options);
Shape embedded_shape(const Tensor& table, const Tensor& ids);
// A rotation's cosines or sines, repeated for every row of x.
Tensor angles_for(std::string_view op, const Tensor& x, const Tensor& table);

}  // namespace clearhead
