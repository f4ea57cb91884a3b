// Elementwise functions of one tensor. Whole numbers go in as f32, except to abs, floor and relu.
#pragma once

#include "../../tensor/tensor.hpp"

namespace clearhead {

Tensor abs(const Tensor& x);
Tensor sign(const Tensor& x);
Tensor floor(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor relu(const Tensor& x);
Tensor silu(const Tensor& x);
Tensor gelu(const Tensor& x);
Tensor gelu_tanh(const Tensor& x);  // GPT-2's approximation

// The 8-bit floats: four exponent bits and three of mantissa, or five and two.
enum class Fp8 : std::uint8_t { e4m3, e5m2 };

// The nearest value of the format, ties to even, still stored in x's dtype. Overflow saturates,
// NaN stays NaN, and the gradient passes straight through.
Tensor round_to_fp8(const Tensor& x, Fp8 format);

}  // namespace clearhead
