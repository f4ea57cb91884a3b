#pragma once

#include "../../tensor/tensor.hpp"

namespace clearhead {

// silu(gate) · up, where gate and up are the two halves of the last axis, as one matmul makes them.
Tensor swiglu(const Tensor& gate_and_up);

namespace composed {
Tensor swiglu(const Tensor& gate_and_up);
}

namespace by_hand {
Tensor swiglu_backward(const Tensor& dy, const Tensor& gate_and_up);
}  // namespace by_hand

}  // namespace clearhead
