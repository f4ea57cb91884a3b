// Between Clearhead's tensors and the checkers' arrays.
#pragma once

#include <clearhead/core.hpp>

#include "examples/course/array.hpp"

namespace course {

// It keeps the strides and the offset, so that a student meets views that are not contiguous.
inline Array to_array(const clearhead::Tensor& tensor) {
  if (!tensor.defined()) return {};
  const clearhead::Tensor x = clearhead::detach(tensor).to(clearhead::DType::f64);
  Array array = {nullptr, x.shape(), x.strides(), x.offset(),
                 !clearhead::is_floating(tensor.dtype())};
  int64_t end = x.offset() + 1;
  for (int axis = 0; axis < x.rank(); ++axis) end += (x.size(axis) - 1) * x.strides()[axis];
  array.storage =
      std::make_shared<Numbers>(x.as_strided({x.numel() == 0 ? 0 : end}, {1}, 0).to_vector());
  return array;
}

inline clearhead::Tensor to_tensor(const Array& x) {
  return clearhead::tensor(x.numbers(), x.shape, clearhead::DType::f64);
}

}  // namespace course
