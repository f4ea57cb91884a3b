// Stage 3: matmul
#pragma once

#include "02_broadcasting.hpp"

namespace mine {

// [..., m, k] by [..., k, n] gives [..., m, n]. The leading axes broadcast.
Array matmul(const Array& a, const Array& b) {
  const int m = a.size(-2), k = a.size(-1), n = b.size(-1);
  const Shape batch =
      broadcast_shape({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  const auto stack_of = [&](int rows, int columns) {
    Shape shape = batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  const Numbers left = numbers_of(expand(a, stack_of(m, k))),
                right = numbers_of(expand(b, stack_of(k, n)));
  Numbers product(count_of(stack_of(m, n)));
  // The inner loop walks along rows, which is what memory is fast at.
  for (int row = 0; row < count_of(batch) * m; ++row) {
    for (int inner = 0; inner < k; ++inner) {
      const double factor = left[row * k + inner];
      const int from = (row / m * k + inner) * n;
      for (int j = 0; j < n; ++j) product[row * n + j] += factor * right[from + j];
    }
  }
  return make_array(stack_of(m, n), std::move(product));
}

}  // namespace mine
