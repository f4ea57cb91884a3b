// What a trainer can ask of every `linear` in a step, without the model's knowing.
#pragma once

#include "tensor/tensor.hpp"

namespace clearhead {

struct LinearMode {
  // An optimizer's flat weights, and a copy in the matmuls' dtype: one cast serves every layer.
  Tensor weights = {}, rounded = {};
  // Whether layers with inputs in bf16 become fp8_linear, but for those with these weights.
  bool in_fp8 = false;
  Tensors never_in_fp8 = {};
};

// The mode holds on this thread while one lives, and the weights must not change meanwhile.
class InLinearMode {
 public:
  explicit InLinearMode(const LinearMode& mode);
  InLinearMode(const InLinearMode&) = delete;
  InLinearMode& operator=(const InLinearMode&) = delete;
  ~InLinearMode();

 private:
  const LinearMode* outer_;
};

// For `linear`.
Tensor rounded_weight(const Tensor& weight, DType dtype);
bool runs_in_fp8(const Tensor& x, const Tensor& weight);

}  // namespace clearhead
