#pragma once

#include "../../tensor/tensor.hpp"

namespace clearhead {

// x · weightᵀ, for x [..., in] and weight [out, in].
// For mixed precision, give it a bf16 x and an f32 weight: it multiplies by a bf16 copy of the
// weight, and the weight's gradient comes out in f32.
Tensor linear(const Tensor& x, const Tensor& weight);
// Plus a bias [out], unless that is undefined.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias);

// The same with x, the weight and the gradient each scaled and rounded to FP8 before a product.
Tensor fp8_linear(const Tensor& x, const Tensor& weight);

namespace composed {
Tensor linear(const Tensor& x, const Tensor& weight);
}

namespace by_hand {
// {dx, dweight}
Tensors linear_backward(const Tensor& dy, const Tensor& x, const Tensor& weight);
}  // namespace by_hand

}  // namespace clearhead
