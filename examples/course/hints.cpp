#include "examples/course/hints.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace course {
namespace {

using Row = std::span<const double>;

bool is_right(double given, double expected) {
  return std::abs(given - expected) <= 1e-9 * (1 + std::abs(expected));
}

// Whether given = factor · expected + shift.
bool is_line_of(Row given, Row expected, double factor = 1, double shift = 0) {
  const double *a = given.data(), *b = expected.data();
  for (size_t i = 0, count = given.size(); i < count; ++i) {
    if (!is_right(a[i], factor * b[i] + shift)) return false;
  }
  return true;
}

double dot(Row a, Row b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

// The c that brings c · expected closest to `given`, by least squares.
double best_factor(Row given, Row expected) {
  return dot(given, expected) / std::max(dot(expected, expected), 1e-300);
}

Array transposed(Array x) {
  std::iter_swap(x.shape.end() - 1, x.shape.end() - 2);
  std::iter_swap(x.strides.end() - 1, x.strides.end() - 2);
  return x;
}

Numbers sorted(Numbers numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

Numbers totals_along(const Array& x, int axis) {
  Index shape = x.shape;
  shape[axis] = 1;
  const auto total_at = [&](Index index) {
    double total = 0;
    for (; index[axis] < x.shape[axis]; ++index[axis]) total += x[index];
    return total;
  };
  return tabulate(shape, total_at).numbers();
}

std::string hint_from_shapes(const Array& given, const Array& expected) {
  if (given.rank() >= 2 && transposed(given).shape == expected.shape) {
    return "the last two axes are the wrong way round: look for a transpose";
  }
  if (count_of(given.shape) == count_of(expected.shape)) {
    return "the number of elements is right: look at keep_dims, or reshape";
  }
  if (given.rank() >= expected.rank() &&
      std::equal(expected.shape.rbegin(), expected.shape.rend(), given.shape.rbegin(),
                 [](int64_t from, int64_t to) { return from == 1 || from == to; })) {
    return "it has axes too many or too long: what was broadcast must be summed over";
  }
  return "write each tensor's shape beside its line; a gradient has the shape of its input";
}

// A stray factor is usually one of the sizes, from a sum in place of a mean or a missing scale.
std::string name_the_factor(double factor, const Index& shape) {
  const auto is = [&](double value) { return std::abs(std::abs(factor) / value - 1) < 1e-9; };
  for (const int64_t size : shape) {
    const auto n = static_cast<double>(size);
    if (is(n) || is(1 / n)) return text_of("; ", n, " is a size here, so check sums and means");
    if (is(std::sqrt(n)) || is(1 / std::sqrt(n))) {
      return text_of("; that is the root of the size ", n, " or its inverse, so check the scale");
    }
  }
  return "";
}

// For errors that differ from one part of the array to another.
std::string hint_from_parts(const Array& given, const Array& expected) {
  const Numbers a = given.numbers(), b = expected.numbers();
  if (given.rank() >= 2 && given.shape.back() >= 2) {
    bool shifted = true, scaled = true;
    for (size_t first = 0, width = given.shape.back(); first < a.size(); first += width) {
      const Row row(&a[first], width), right(&b[first], width);
      shifted &= is_line_of(row, right, 1, row[0] - right[0]);
      scaled &= is_line_of(row, right, best_factor(row, right));
    }
    if (shifted)
      return "each row is off by one amount: a sum or mean over the row is missing, or extra";
    if (scaled) return "each row is off by a factor of its own: look at what the row is divided by";
  }
  for (int axis = 0; axis < given.rank(); ++axis) {
    const Numbers totals = totals_along(expected, axis);
    if (is_line_of(totals_along(given, axis), totals) && !is_line_of(totals, totals, 0)) {
      return text_of("the totals along axis ", axis, " are right, but they are shared out wrongly");
    }
  }
  int64_t right = 0;
  for (size_t i = 0; i < a.size(); ++i) right += is_right(a[i], b[i]) && b[i] != 0 ? 1 : 0;
  if (right == 0) return "";
  return text_of(right, " of the ", a.size(),
                 " values are right and not zero: what sets the others apart?");
}

}  // namespace

bool matches(const Array& given, const Array& expected) {
  return given.storage && given.shape == expected.shape &&
         is_line_of(given.numbers(), expected.numbers());
}

std::string worst_element(const Array& given, const Array& expected) {
  if (given.shape != expected.shape) {
    return text_of("its shape is ", to_string(given.shape), ", and should be ",
                   to_string(expected.shape));
  }
  Index worst;
  double largest = -1;
  for_each_index(given.shape, [&](const Index& index) {
    const double error =
        std::isfinite(given[index]) ? std::abs(given[index] - expected[index]) : HUGE_VAL;
    if (error <= largest) return;
    largest = error;
    worst = index;
  });
  return text_of("the worst element, ", to_string(worst), ", is ", given[worst], " and should be ",
                 expected[worst]);
}

std::string exact_hint(const Array& given, const Array& expected) {
  if (!given.storage || given.shape != expected.shape) return "";
  const Numbers a = given.numbers(), b = expected.numbers();
  if (is_line_of(a, b, -1)) return "every value has the wrong sign";
  if (given.rank() >= 2 && matches(transposed(given), expected)) {
    return "it is the transpose of the right answer";
  }
  // Two values at least must show the factor, and one near 0 or 1 says little.
  const double factor = best_factor(a, b);
  if (std::count(b.begin(), b.end(), 0.0) + 2 > std::ssize(b) || factor == 0 ||
      std::abs(factor - 1) < 1e-4 || !is_line_of(a, b, factor))
    return "";
  return text_of("every value is ", factor, " times what it should be",
                 name_the_factor(factor, given.shape));
}

std::string hint(const Array& given, const Array& expected) {
  if (!given.storage) return "";
  if (given.shape != expected.shape) return hint_from_shapes(given, expected);
  const Numbers a = given.numbers(), b = expected.numbers();
  if (!std::all_of(a.begin(), a.end(), [](double value) { return std::isfinite(value); })) {
    return "some values are not finite: look for an exp that overflows, 0 / 0 or 0 * infinity";
  }
  if (dot(a, a) == 0) return "every value is zero";
  if (std::string exact = exact_hint(given, expected); !exact.empty()) return exact;
  Numbers error(a.size());
  std::transform(a.begin(), a.end(), b.begin(), error.begin(), std::minus());
  if (dot(error, error) < 1e-8 * dot(b, b)) {
    return "it is very nearly right: look at where eps goes, and for a tensor in f32";
  }
  if (is_line_of(sorted(a), sorted(b))) {
    return "the values are right, but in the wrong places: look at the order of axes and slices";
  }
  return hint_from_parts(given, expected);
}

}  // namespace course
