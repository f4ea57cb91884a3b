// Ops that rearrange or convert values, and compute nothing. Those in the first group are views.
#pragma once

#include "../../tensor/tensor.hpp"

namespace clearhead {

// One size may be −1, to be inferred. Copies only if no strides can describe the result.
Tensor reshape(const Tensor& x, const Shape& shape);
Tensor unsqueeze(const Tensor& x, int64_t axis);
Tensor squeeze(const Tensor& x, int64_t axis);
Tensor permute(const Tensor& x, const Axes& order);
Tensor transpose(const Tensor& x, int64_t a, int64_t b);
Tensor expand(const Tensor& x, const Shape& shape);
// x[start:stop:step] along one axis, as in Python: negative ends count back, and both are clamped.
Tensor slice(const Tensor& x, int64_t axis, int64_t start, int64_t stop, int64_t step = 1);
// x[index] along one axis, which it removes.
Tensor select(const Tensor& x, int64_t axis, int64_t index);
Tensors split(const Tensor& x, const std::vector<int64_t>& sizes, int64_t axis = 0);

Tensor cat(const Tensors& parts, int64_t axis = 0);
Tensor stack(const Tensors& parts, int64_t axis = 0);
// Each entry along the axis, `times` times in a row: a b becomes a a b b.
Tensor repeat_interleave(const Tensor& x, int64_t times, int64_t axis);
Tensor clone(const Tensor& x);
Tensor contiguous(const Tensor& x);

}  // namespace clearhead
