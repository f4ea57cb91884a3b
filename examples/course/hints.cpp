#include "examples/course/hints.hpp"

#include <algorithm>
#include <cmath>

namespace course {
namespace {

namespace ch = clearhead;
using ch::Tensor;

Tensor is_right(const Tensor& given, const Tensor& expected) {
  return ch::abs(given - expected) <= 1e-9 * (1 + ch::abs(expected));
}

int64_t count(const Tensor& conditions) { return std::llround(ch::sum(conditions).item()); }

std::string hint_from_shapes(const Tensor& given, const Tensor& expected) {
  if (given.rank() >= 2 && ch::transpose(given, -2, -1).shape() == expected.shape()) {
    return "the last two axes are the wrong way round: look for a transpose";
  }
  if (given.numel() == expected.numel()) {
    return "the number of elements is right: look at keep_dims, or reshape";
  }
  if (ch::broadcasts_to(expected.shape(), given.shape())) {
    return "it has axes too many or too long: what was broadcast must be summed over";
  }
  return "write each tensor's shape beside its line; a gradient has the shape of its input";
}

// A stray factor is usually one of the sizes, from a sum in place of a mean or a missing scale.
std::string name_the_factor(double factor, const ch::Shape& shape) {
  const auto is = [&](double value) { return std::abs(std::abs(factor) / value - 1) < 1e-9; };
  for (const int64_t size : shape) {
    const auto n = static_cast<double>(size);
    if (is(n) || is(1 / n)) return fmt::format("; {} is a size here, so check sums and means", n);
    if (is(std::sqrt(n)) || is(1 / std::sqrt(n))) {
      return fmt::format("; that is the root of the size {} or its inverse, so check the scale", n);
    }
  }
  return "";
}

// The c that brings c · expected closest to `given`, by least squares over these axes.
Tensor best_factor(const Tensor& given, const Tensor& expected, const ch::Axes& axes) {
  return ch::sum(given * expected, axes, ch::keep_dims) /
         ch::maximum(ch::sum(expected * expected, axes, ch::keep_dims), 1e-300);
}

Tensor sorted(const Tensor& x) {
  std::vector<double> values = x.to_vector();
  std::sort(values.begin(), values.end());
  return ch::tensor(values, {x.numel()}, ch::DType::f64);
}

// For errors that differ from one part of the tensor to another.
std::string hint_from_parts(const Tensor& given, const Tensor& expected) {
  if (given.rank() >= 2 && given.size(-1) >= 2) {
    if (matches(given - ch::mean(given - expected, {-1}, ch::keep_dims), expected)) {
      return "each row is off by one amount: a sum or mean over the row is missing, or extra";
    }
    if (matches(given, expected * best_factor(given, expected, {-1}))) {
      return "each row is off by a factor of its own: look at what the row is divided by";
    }
  }
  for (int axis = 0; axis < given.rank(); ++axis) {
    const Tensor totals = ch::sum(expected, {axis});
    if (matches(ch::sum(given, {axis}), totals) && !matches(ch::zeros_like(totals), totals)) {
      return fmt::format("the totals along axis {} are right, but they are shared out wrongly",
                         axis);
    }
  }
  const int64_t right = count(ch::logical_and(is_right(given, expected), expected != 0));
  if (right == 0) return "";
  return fmt::format("{} of the {} values are right and not zero: what sets the others apart?",
                     right, given.numel());
}

}  // namespace

bool matches(const Tensor& given, const Tensor& expected) {
  return given.defined() && given.shape() == expected.shape() &&
         count(is_right(given, expected)) == expected.numel();
}

std::string worst_element(const Tensor& given, const Tensor& expected) {
  if (given.shape() != expected.shape()) {
    return fmt::format("its shape is {}, and should be {}", given.shape(), expected.shape());
  }
  const Tensor error = ch::where(ch::isfinite(given), ch::abs(given - expected), HUGE_VAL);
  const int64_t worst = std::llround(ch::argmax(ch::reshape(error, {-1}), 0).item());
  const ch::Shape strides = ch::contiguous_strides(given.shape());
  ch::Shape position;
  for (int axis = 0; axis < given.rank(); ++axis) {
    position.push_back(worst / strides[axis] % given.size(axis));
  }
  return fmt::format("the worst element, {}, is {:.7g} and should be {:.7g}", position,
                     given.to_vector()[worst], expected.to_vector()[worst]);
}

std::string hint(const Tensor& given, const Tensor& expected) {
  if (!given.defined()) return "";
  if (given.shape() != expected.shape()) return hint_from_shapes(given, expected);
  if (count(ch::isfinite(given)) < given.numel()) {
    return "some values are not finite: look for an exp that overflows, 0 / 0 or 0 * infinity";
  }
  if (count(given == 0) == given.numel()) return "every value is zero";
  if (matches(-given, expected)) return "every value has the wrong sign";
  if (given.rank() >= 2 && matches(ch::transpose(given, -2, -1), expected)) {
    return "it is the transpose of the right answer";
  }
  if (ch::l2_norm(given - expected).item() < 1e-4 * ch::l2_norm(expected).item()) {
    return "it is very nearly right: look at where eps goes, and for a tensor in f32";
  }
  if (const double factor = best_factor(given, expected, {}).item();
      given.numel() > 1 && matches(given, expected * factor)) {
    return fmt::format("every value is {:.6g} times what it should be{}", factor,
                       name_the_factor(factor, given.shape()));
  }
  if (matches(sorted(given), sorted(expected))) {
    return "the values are right, but in the wrong places: look at the order of axes and slices";
  }
  return hint_from_parts(given, expected);
}

}  // namespace course
