// Stage 1: strides and views
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <unordered_set>
#include <vector>

namespace mine {

using Shape = std::vector<int>;
using Numbers = std::vector<double>;

// Element [i, j, …] lies at offset + i · strides[0] + j · strides[1] + … in the storage.
struct Array {
  int rank() const { return static_cast<int>(shape.size()); }
  int axis(int number) const { return number < 0 ? number + rank() : number; }  // −1 is the last
  int size(int number) const { return shape[axis(number)]; }

  std::shared_ptr<Numbers> storage;
  Shape shape, strides;
  int offset = 0;
};

[[noreturn]] inline void todo(const std::string& name) { throw std::logic_error("todo: " + name); }

inline int count_of(const Shape& shape) {
  int count = 1;
  for (const int size : shape) count *= size;
  return count;
}

// The last axis has stride 1, and each earlier stride is the product of the sizes after it.
Shape contiguous_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (int axis = static_cast<int>(shape.size()) - 2; axis >= 0; --axis)
    strides[axis] = strides[axis + 1] * shape[axis + 1];
  return strides;
}

// Where each element is in the storage, in reading order: the last index changes fastest.
std::vector<int> places(const Array& x) {
  std::vector<int> found = {x.offset};
  for (int axis = 0; axis < x.rank(); ++axis) {
    std::vector<int> longer(found.size() * x.shape[axis]);
    int* next = longer.data();
    for (const int place : found) {
      for (int i = 0; i < x.shape[axis]; ++i) *next++ = place + i * x.strides[axis];
    }
    found = std::move(longer);
  }
  return found;
}

inline Array make_array(const Shape& shape, Numbers numbers) {
  return {std::make_shared<Numbers>(std::move(numbers)), shape, contiguous_strides(shape)};
}

inline Array filled(const Shape& shape, double value) {
  return make_array(shape, Numbers(count_of(shape), value));
}

inline Numbers numbers_of(const Array& x) {
  if (x.offset == 0 && x.strides == contiguous_strides(x.shape) &&
      std::ssize(*x.storage) == count_of(x.shape))
    return *x.storage;
  Numbers numbers;
  for (const int place : places(x)) numbers.push_back(x.storage->at(place));
  return numbers;
}

// A view with two axes swapped. Either may be negative.
Array transpose(Array x, int a, int b) {
  std::swap(x.shape[x.axis(a)], x.shape[x.axis(b)]);
  std::swap(x.strides[x.axis(a)], x.strides[x.axis(b)]);
  return x;
}

// A view of the indices start, start + step, … that are below stop, along one axis.
Array slice(Array x, int axis, int start, int stop, int step) {
  axis = x.axis(axis);
  x.offset += start * x.strides[axis];
  x.shape[axis] = (stop - start + step - 1) / step;
  x.strides[axis] *= step;
  return x;
}

// The same elements in the same reading order. It is a view if x is contiguous, and else a copy.
Array reshape(const Array& x, const Shape& shape) {
  if (x.strides != contiguous_strides(x.shape)) return make_array(shape, numbers_of(x));
  return {x.storage, shape, contiguous_strides(shape), x.offset};
}

}  // namespace mine
