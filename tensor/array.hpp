// What a kernel sees of a tensor: a pointer and a layout, with no ownership and no gradient.
#pragma once

#include <initializer_list>

#include "dtype.hpp"

namespace clearhead {

constexpr int max_rank = 8;

// Element [i, j, …] lies at data + i · strides[0] + j · strides[1] + …, counted in elements.
// A stride of 0 repeats one element along its axis, which is all that broadcasting is.
// A *row* is a run along the last axis; a 0-d array is one row of one element.
struct Array {
  void* data = nullptr;  // null where an optional argument is absent
  DType dtype = DType::f32;
  int rank = 0;
  int64_t shape[max_rank] = {};
  int64_t strides[max_rank] = {};

  CLEARHEAD_PORTABLE bool present() const { return data != nullptr; }
  CLEARHEAD_PORTABLE int64_t columns() const { return rank == 0 ? 1 : shape[rank - 1]; }
  CLEARHEAD_PORTABLE int64_t column_stride() const { return rank == 0 ? 1 : strides[rank - 1]; }
  CLEARHEAD_PORTABLE int64_t numel() const { return rows() * columns(); }

  CLEARHEAD_PORTABLE int64_t rows() const {
    int64_t count = 1;
    for (int axis = 0; axis < rank - 1; ++axis) count *= shape[axis];
    return count;
  }

  CLEARHEAD_PORTABLE int64_t row_offset(int64_t row) const {
    int64_t offset = 0;
    for (int axis = rank - 2; axis > 0; --axis) {
      offset += row % shape[axis] * strides[axis];
      row /= shape[axis];
    }
    return rank > 1 ? offset + row * strides[0] : 0;
  }

  CLEARHEAD_PORTABLE void* address(int64_t offset) const {
    return static_cast<char*>(data) + offset * size_of(dtype);
  }

  // One element, converted from or to whatever dtype the array holds.
  template <class T>
  CLEARHEAD_PORTABLE T get(int64_t offset) const {
    switch (dtype) {
      case DType::boolean: return static_cast<T>(static_cast<const bool*>(data)[offset]);
      case DType::i64: return static_cast<T>(static_cast<const int64_t*>(data)[offset]);
      case DType::bf16: return static_cast<T>(to_float(static_cast<const BFloat16*>(data)[offset]));
      case DType::f32: return static_cast<T>(static_cast<const float*>(data)[offset]);
      case DType::f64: break;
    }
    return static_cast<T>(static_cast<const double*>(data)[offset]);
  }

  template <class T>
  CLEARHEAD_PORTABLE void set(int64_t offset, T value) const {
    switch (dtype) {
      case DType::boolean: static_cast<bool*>(data)[offset] = value != T(0); break;
      case DType::i64: static_cast<int64_t*>(data)[offset] = static_cast<int64_t>(value); break;
      case DType::bf16:
        static_cast<BFloat16*>(data)[offset] = to_bfloat16(static_cast<float>(value));
        break;
      case DType::f32: static_cast<float*>(data)[offset] = static_cast<float>(value); break;
      case DType::f64: static_cast<double*>(data)[offset] = static_cast<double>(value);
    }
  }

  // The sub-array at `index` along the first axis.
  Array operator[](int64_t index) const;
  Array narrow(int axis, int64_t first, int64_t count) const;
  // With the last two axes swapped.
  Array transposed() const;
};

// Joins neighbouring axes wherever all these arrays, which have one shape, allow it, so that
// elementwise work on contiguous tensors becomes one long row.
void merge_axes(std::initializer_list<Array*> arrays);

// Reorders the leading axes of them all, so that the first one's rows are met as they lie in
// memory. For kernels that treat each row by itself.
void sort_rows(std::initializer_list<Array*> arrays);

}  // namespace clearhead
