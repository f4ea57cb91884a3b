// Reductions over any axes. No axes means all of them.
#pragma once

#include "../../tensor/tensor.hpp"

namespace clearhead {

// For the last argument: keep each reduced axis, with size 1, so that the result broadcasts.
constexpr bool keep_dims = true;

Tensor sum(const Tensor& x, const Axes& axes = {}, bool keep = false);
Tensor mean(const Tensor& x, const Axes& axes = {}, bool keep = false);
// √Σx², which does not overflow where x² would in f32. At 0 its gradient is 0.
Tensor l2_norm(const Tensor& x, const Axes& axes = {}, bool keep = false);
Tensor logsumexp(const Tensor& x, const Axes& axes = {}, bool keep = false);

// Equal winners share the gradient.
Tensor amax(const Tensor& x, const Axes& axes = {}, bool keep = false);
Tensor amin(const Tensor& x, const Axes& axes = {}, bool keep = false);
Tensor argmax(const Tensor& x, int64_t axis, bool keep = false);

// Undoes broadcasting: sums x down to a shape that broadcasts to x's.
Tensor sum_to(const Tensor& x, const Shape& shape);

}  // namespace clearhead
