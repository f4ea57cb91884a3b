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

// The same for QK-Norm's other forms. x is [batch, heads, length, size]; the gain may also be
// [heads, size], and the rotation may be undefined.
struct HeadNorm {
  double eps = 1e-6;
  bool centred = false;  // as LayerNorm is
};
Tensor head_norm(const Tensor& x, const Tensor& gain, const HeadNorm& form,
                 const Rotation& rotation = {});

namespace composed {
Tensor head_norm(const Tensor& x, const Tensor& gain, const HeadNorm& form,
                 const Rotation& rotation = {});
Tensor rms_norm(const Tensor& x, const Tensor& gain, double eps = 1e-6);
Tensor layer_norm(const Tensor& x, const Tensor& gain, const Tensor& bias, double eps = 1e-5);
Tensor rms_norm_rope(const Tensor& x, const Tensor& gain, double eps, const Rotation& rotation);
}  // namespace composed

namespace by_hand {
// {dx, dgain}, where dgain is undefined if the gain is. LayerNorm's has dbias too.
Tensors rms_norm_backward(const Tensor& dy, const Tensor& x, const Tensor& gain, double eps = 1e-6);
Tensors layer_norm_backward(const Tensor& dy, const Tensor& x, const Tensor& gain,
                            double eps = 1e-5);
Tensors rms_norm_rope_backward(const Tensor& dy, const Tensor& x, const Tensor& gain, double eps,
                               const Rotation& rotation);
}  // namespace by_hand

}  // namespace clearhead
