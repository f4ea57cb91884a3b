// Stage 2: broadcasting and reductions
#pragma once

#include "01_views.hpp"

namespace mine {

// Shapes line up at their last axes, and a size that is 1 or missing is stretched. If they do not
// fit, it throws std::invalid_argument.
Shape broadcast_shape(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] == 1) a[axis] = b[axis];
    if (b[axis] != 1 && b[axis] != a[axis]) throw std::invalid_argument("the shapes do not fit");
  }
  return a;
}

// A view of x, stretched to the shape. A stretched axis has stride 0.
Array expand(Array x, const Shape& shape) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] == 1) x.strides[axis] = 0;
  }
  x.strides.insert(x.strides.begin(), shape.size() - x.shape.size(), 0);
  x.shape = shape;
  return x;
}

// f(x) for each element.
template <class Function>
inline Array map(const Array& x, Function f) {
  Numbers numbers = numbers_of(x);
  for (double& number : numbers) number = f(number);
  return make_array(x.shape, std::move(numbers));
}

// f(a, b) for each pair of elements, after broadcasting.
template <class Function>
Array zip(const Array& a, const Array& b, Function f) {
  const Shape shape = broadcast_shape(a.shape, b.shape);
  const auto stretched = [&](const Array& x) {
    return numbers_of(x.shape == shape ? x : expand(x, shape));
  };
  Numbers left = stretched(a);
  const Numbers right = stretched(b);
  for (size_t i = 0; i < left.size(); ++i) left[i] = f(left[i], right[i]);
  return make_array(shape, std::move(left));
}

// The opposite of expand. Each result begins as `start`, and becomes f(result, element) for each
// element of x that it would be stretched over.
template <class Function>
Array reduce_to(const Array& x, const Shape& shape, double start, Function f) {
  Array result = filled(shape, start);
  const std::vector<int> targets = places(expand(result, x.shape));
  const Numbers numbers = numbers_of(x);
  Numbers& totals = *result.storage;
  for (size_t i = 0; i < numbers.size(); ++i)
    totals[targets[i]] = f(totals[targets[i]], numbers[i]);
  return result;
}

inline Array operator+(const Array& a, const Array& b) { return zip(a, b, std::plus()); }
inline Array operator-(const Array& a, const Array& b) { return zip(a, b, std::minus()); }
inline Array operator*(const Array& a, const Array& b) { return zip(a, b, std::multiplies()); }
inline Array operator/(const Array& a, const Array& b) { return zip(a, b, std::divides()); }
inline Array operator*(const Array& x, double c) {
  return map(x, [c](double u) { return c * u; });
}
inline Array exp(const Array& x) {
  return map(x, [](double u) { return std::exp(u); });
}
inline Array log(const Array& x) {
  return map(x, [](double u) { return std::log(u); });
}

inline Array sum_to(const Array& x, const Shape& shape) {
  return x.shape == shape ? x : reduce_to(x, shape, 0, std::plus());
}

// These two reduce the last axis, and keep it with size 1, so that they broadcast back.
inline Shape with_last(Shape shape, int size) {
  shape.back() = size;
  return shape;
}
inline Array row_sum(const Array& x) { return sum_to(x, with_last(x.shape, 1)); }
inline Array row_max(const Array& x) {
  return reduce_to(x, with_last(x.shape, 1), -HUGE_VAL,
                   [](double a, double b) { return std::max(a, b); });
}

}  // namespace mine
