#include "nn/ops/linear_mode.hpp"

#include <algorithm>
#include <utility>

#include "nn/ops/fused.hpp"

namespace clearhead {
namespace {

thread_local const LinearMode* linear_mode = nullptr;

}  // namespace

InLinearMode::InLinearMode(const LinearMode& mode) : outer_(std::exchange(linear_mode, &mode)) {}
InLinearMode::~InLinearMode() { linear_mode = outer_; }

Tensor rounded_weight(const Tensor& weight, DType dtype) {
  const bool is_ready = linear_mode != nullptr && linear_mode->rounded.defined() &&
                        linear_mode->rounded.dtype() == dtype &&
                        &linear_mode->weights.storage() == &weight.storage();
  return is_ready
             ? linear_mode->rounded.as_strided(weight.shape(), weight.strides(), weight.offset())
             : detach(raw::cast(weight, dtype));
}

bool runs_in_fp8(const Tensor& x, const Tensor& weight) {
  return linear_mode != nullptr && linear_mode->in_fp8 && x.dtype() == DType::bf16 &&
         std::ranges::none_of(linear_mode->never_in_fp8,
                              [&](const Tensor& other) { return other.is(weight); });
}

}  // namespace clearhead
