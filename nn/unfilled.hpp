// Making a model without making its weights.
#pragma once

#include "../tensor/tensor.hpp"

namespace clearhead {

// While one lives, this thread's new matrices have this dtype and are left unfilled. A model that
// is about to be loaded then takes no time to make, and no memory until it is filled.
class Unfilled {
 public:
  explicit Unfilled(DType dtype = DType::f32);
  Unfilled(const Unfilled&) = delete;
  Unfilled& operator=(const Unfilled&) = delete;
  ~Unfilled();

 private:
  std::optional<DType> previous_;
};

// While one lives, they take no memory at all: the model is good only for its names and shapes.
class ShapesOnly {
 public:
  ShapesOnly();
  ShapesOnly(const ShapesOnly&) = delete;
  ShapesOnly& operator=(const ShapesOnly&) = delete;
  ~ShapesOnly();

 private:
  bool previous_;
};

// For modules. The matrix that those scopes ask for, which is undefined outside both.
Tensor unfilled_matrix(const Shape& shape);
// A new leaf with this value throughout.
Tensor constant_weights(const Shape& shape, double value);

}  // namespace clearhead
