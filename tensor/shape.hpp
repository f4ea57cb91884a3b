// Shapes, axes and the broadcasting rule.
#pragma once

#include <algorithm>
#include <iterator>
#include <string>
#include <vector>

#include "array.hpp"
#include "error.hpp"

namespace clearhead {

// A list of up to max_rank sizes. Strides and lists of axes use it too, so that all print as [2,
// 3]. It reads like a std::vector, but holds its numbers in place, since every op copies dozens of
// them.
class Shape {
 public:
  Shape() = default;
  explicit Shape(size_t count, int64_t value = 0) {
    while (size() < count) push_back(value);
  }
  template <std::input_iterator Iterator>
  Shape(Iterator first, Iterator last) {
    std::copy(first, last, std::back_inserter(*this));
  }
  Shape(std::initializer_list<int64_t> sizes) : Shape(sizes.begin(), sizes.end()) {}
  Shape(const std::vector<int64_t>& sizes) : Shape(sizes.begin(), sizes.end()) {}
  operator std::vector<int64_t>() const { return {begin(), end()}; }

  using value_type = int64_t;
  size_t size() const { return count_; }
  bool empty() const { return count_ == 0; }
  int64_t* begin() { return sizes_; }
  int64_t* end() { return sizes_ + count_; }
  const int64_t* begin() const { return sizes_; }
  const int64_t* end() const { return sizes_ + count_; }
  int64_t& operator[](size_t axis) { return sizes_[axis]; }
  int64_t operator[](size_t axis) const { return sizes_[axis]; }
  int64_t back() const { return sizes_[count_ - 1]; }
  bool operator==(const Shape& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

  void push_back(int64_t size) {
    require(count_ < max_rank, "a shape cannot have more than {} axes", max_rank);
    sizes_[count_++] = size;
  }

  // Refuses a negative size, and a count too large to address.
  int64_t numel() const;
  Shape with(int axis, int64_t size) const;
  Shape with_new(int axis, int64_t size) const;
  Shape without(int axis) const;
  Shape followed_by(const Shape& more) const;

 private:
  int64_t sizes_[max_rank] = {};
  size_t count_ = 0;
};

using Axes = Shape;

std::string to_string(const Shape& shape);

// Row-major: the last axis has stride 1.
Shape contiguous_strides(const Shape& shape);

// Shapes are lined up at their last axes; there, sizes must be equal, or one of them 1 or missing.
Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

// −1 is the last axis, −2 the one before it, and so on.
int resolve_axis(std::string_view op, int64_t axis, int rank);

}  // namespace clearhead

template <>
struct fmt::formatter<clearhead::Shape> : clearhead::FormatsAsText {};
