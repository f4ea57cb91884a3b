// Normalisation along the last axis. A gain or bias has that axis's size, or is undefined for none.
#pragma once

#include "rope.hpp"

namespace clearhead {

// The result has x's dtype unless another is given, which saves a cast before a bf16 matmul.
Tensor rms_norm(const Tensor& x, const Tensor& gain, double eps = 1e-6,
                std::optional<DType> result = {});
Tensor layer_norm(const Tensor& x, const Tensor& gain, const Tensor& bias, double eps = 1e-5);

// rope(rms_norm(x)) in one pass: QK-Norm at almost no cost.
Tensor rms_norm_rope(const Tensor& x, const Tensor& gain, double eps, const Rotation& rotation);

namespace composed {
Tensor rms_norm(const Tensor& x, const Tensor& gain, double eps = 1e-6);
Tensor layer_norm(const Tensor& x, const Tensor& gain, const Tensor& bias, double eps = 1e-5);
Tensor rms_norm_rope(const Tensor& x, const Tensor& gain, double eps, const Rotation& rotation);
}  // namespace composed

}  // namespace clearhead
