#pragma once

#include "../../tensor/tensor.hpp"

namespace clearhead {

// [..., m, k] by [..., k, n], with the leading axes broadcast. A 1-d operand counts as a row on
// the left and as a column on the right, and that axis is dropped from the result.
Tensor matmul(const Tensor& a, const Tensor& b);

}  // namespace clearhead
