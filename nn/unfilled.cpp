#include "nn/unfilled.hpp"

#include "tensor/create.hpp"
#include "tensor/views.hpp"

namespace clearhead {
namespace {

thread_local std::optional<DType> unfilled_dtype;
thread_local bool only_shapes = false;

}  // namespace

Unfilled::Unfilled(DType dtype) : previous_(std::exchange(unfilled_dtype, dtype)) {}
Unfilled::~Unfilled() { unfilled_dtype = previous_; }

ShapesOnly::ShapesOnly() : previous_(std::exchange(only_shapes, true)) {}
ShapesOnly::~ShapesOnly() { only_shapes = previous_; }

Tensor unfilled_matrix(const Shape& shape) {
  if (only_shapes) return constant_weights(shape, 0);
  return unfilled_dtype ? empty(shape, *unfilled_dtype) : Tensor();
}

Tensor constant_weights(const Shape& shape, double value) {
  return (only_shapes ? raw::expand(full({}, value), shape) : full(shape, value))
      .set_requires_grad();
}

}  // namespace clearhead
