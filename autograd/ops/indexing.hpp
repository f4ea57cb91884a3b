// Reading and writing at positions that an i64 tensor holds.
#pragma once

#include "../../tensor/tensor.hpp"

namespace clearhead {

// For axis 1: y[i][j][k] = x[i][index[i][j][k]][k]. The result has the index's shape.
Tensor gather(const Tensor& x, int64_t axis, const Tensor& index);

// A copy of x, with y[i][index[i][j][k]][k] += source[i][j][k]. The source has the index's shape.
Tensor scatter_add(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source);

}  // namespace clearhead
