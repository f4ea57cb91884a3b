// Writing into a tensor. No gradient flows through a write, so one that involves a tensor which
// requires a gradient is allowed only under NoGrad: `NoGrad scope; w -= 0.1 * w.grad();`
#pragma once

#include "binary.hpp"

namespace clearhead {

// The source is broadcast, and converted to the destination's dtype and device.
void assign(const Tensor& destination, const Operand& source);

void operator+=(const Tensor& destination, const Operand& source);
void operator-=(const Tensor& destination, const Operand& source);
void operator*=(const Tensor& destination, const Operand& source);

}  // namespace clearhead
