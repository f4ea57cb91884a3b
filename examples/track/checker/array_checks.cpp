// Each expected value is written here element by element, from its definition.
#include <algorithm>
#include <cmath>
#include <random>

#include "examples/track/checker/checks.hpp"

namespace track {
namespace {

using course::Array;
using course::Index;
using course::tabulate;
using IndexPairs = std::vector<std::pair<Index, Index>>;

struct ArrayTrial {
  ArrayTrial(Trial& trial) : student(trial.student), generator(trial.seed) {}

  Array random(const Index& shape) {  // between −1 and 1
    return tabulate(shape, [&](const Index&) { return std::ldexp(generator() >> 11, -52) - 1; });
  }

  // A view with an offset and with gaps, whose first axis is the fastest.
  Array strided(const Index& shape) {
    Index strides;
    int64_t stride = 3;
    for (const int64_t size : shape) {
      strides.push_back(stride);
      stride = stride * size + 1;
    }
    return {random({stride + 2}).storage, shape, strides, 2};
  }

  void expect(const std::string& op, const course::Arrays& inputs,
              const course::Expected& expected) {
    student.compare(student.ask(op, inputs), expected);
  }

  course::Student& student;
  std::mt19937_64 generator;
};

Array argument(const Index& shape, const Index& values) {
  Array x = course::array_of(shape, course::Numbers(values.begin(), values.end()));
  x.is_whole = true;
  return x;
}
Array one(int64_t value) { return argument({}, {value}); }
Array list(const Index& values) { return argument({std::ssize(values)}, values); }

course::Expected a_view_of(const Array& y) { return {{"y", y}, {"shares_storage", one(1)}}; }

// The position in an array of this shape that broadcasting reads for a position in a larger one.
Index before_broadcasting(const Index& index, const Index& shape) {
  Index own(index.end() - std::ssize(shape), index.end());
  for (size_t axis = 0; axis < own.size(); ++axis) own[axis] %= shape[axis];
  return own;
}
double stretched(const Array& x, const Index& index) {
  return x[before_broadcasting(index, x.shape)];
}

struct Operands {
  Index a, b, result;
};

void check_contiguous_strides(ArrayTrial t) {
  for (const auto& [shape, strides] : IndexPairs{{{3}, {1}},
                                                 {{2, 3}, {3, 1}},
                                                 {{2, 3, 4}, {12, 4, 1}},
                                                 {{4, 1, 2, 3}, {6, 6, 3, 1}},
                                                 {{}, {}}})
    t.expect("contiguous_strides", {{"shape", list(shape)}}, {{"y", list(strides)}});
}

void check_places(ArrayTrial t) {
  for (const Index& shape : std::vector<Index>{{2}, {2, 3}, {3, 2, 4}, {}}) {
    for (const Array& x : {t.random(shape), t.strided(shape)}) {
      Index places;
      course::for_each_index(shape, [&](const Index& i) { places.push_back(x.place_of(i)); });
      t.expect("places", {{"x", x}}, {{"y", list(places)}});
    }
  }
}

void check_transpose(ArrayTrial t) {
  for (const Index& shape : std::vector<Index>{{2, 3}, {2, 3, 4}}) {
    const Array x = t.strided(shape);
    for (const int b : {1, -1}) {
      const auto swapped = [&](Index i) {
        std::swap(i[0], b == 1 ? i[1] : i.back());
        return i;
      };
      t.expect("transpose", {{"x", x}, {"a", one(0)}, {"b", one(b)}},
               a_view_of(tabulate(swapped(shape), [&](const Index& i) { return x[swapped(i)]; })));
    }
  }
}

void check_slice(ArrayTrial t) {
  for (Index shape : std::vector<Index>{{6}, {2, 7}}) {
    const Array x = t.strided(shape);
    for (const Index& kept : std::vector<Index>{{1, 2, 3, 4, 5}, {1, 3, 5}, {1, 4}}) {
      shape.back() = std::ssize(kept);
      const Array y = tabulate(shape, [&](Index i) {
        i.back() = kept[i.back()];
        return x[i];
      });
      t.expect("slice",
               {{"x", x},
                {"axis", one(-1)},
                {"start", one(1)},
                {"stop", one(6)},
                {"step", one(kept[1] - kept[0])}},
               a_view_of(y));
    }
  }
}

void check_reshape(ArrayTrial t) {
  for (const auto& [from, to] : IndexPairs{{{2, 3}, {6}}, {{2, 3, 4}, {4, 6}}}) {
    const Array plain = {t.random({40}).storage, from, t.random(from).strides, 5};
    const Array odd = t.strided(from);
    t.expect("reshape", {{"x", plain}, {"shape", list(to)}},
             a_view_of(course::array_of(to, plain.numbers())));
    t.expect("reshape", {{"x", odd}, {"shape", list(to)}},
             {{"y", course::array_of(to, odd.numbers())}});
  }
}

void check_broadcast_shapes(ArrayTrial t) {
  for (const auto& [a, b, result] : std::vector<Operands>{{{3}, {1}, {3}},
                                                          {{3}, {2, 3}, {2, 3}},
                                                          {{3, 1}, {3}, {3, 3}},
                                                          {{}, {2}, {2}},
                                                          {{4, 1, 2}, {3, 1}, {4, 3, 2}}})
    t.expect("broadcast_shape", {{"a", list(a)}, {"b", list(b)}},
             {{"throws", one(0)}, {"y", list(result)}});
  t.expect("broadcast_shape", {{"a", list({2, 3})}, {"b", list({2})}}, {{"throws", one(1)}});
}

void check_expand(ArrayTrial t) {
  for (const auto& [from, to] :
       IndexPairs{{{1}, {3}}, {{3}, {2, 3}}, {{3, 1}, {2, 3, 4}}, {{}, {2}}}) {
    const Array x = t.strided(from);
    t.expect("expand", {{"x", x}, {"shape", list(to)}},
             a_view_of(tabulate(to, [&](const Index& i) { return stretched(x, i); })));
  }
}

void check_zip(ArrayTrial t) {
  for (const Operands& shapes : std::vector<Operands>{{{2}, {2}, {2}},
                                                      {{2, 3}, {2, 3}, {2, 3}},
                                                      {{3}, {2, 3}, {2, 3}},
                                                      {{3, 1}, {3}, {3, 3}},
                                                      {{2, 1, 4}, {3, 1}, {2, 3, 4}}}) {
    const Array a = t.strided(shapes.a), b = t.random(shapes.b);
    const auto difference = [&](const Index& i) { return stretched(a, i) - stretched(b, i); };
    t.expect("zip", {{"a", a}, {"b", b}}, {{"y", tabulate(shapes.result, difference)}});
  }
}

void check_sums(ArrayTrial t) {
  for (const auto& [from, to] :
       IndexPairs{{{3}, {}}, {{2, 3}, {3}}, {{2, 3}, {2, 1}}, {{2, 3, 4}, {3, 1}}}) {
    const Array x = t.strided(from), y = tabulate(to, [](const Index&) { return 0; });
    course::for_each_index(from, [&](const Index& i) {
      y.storage->at(y.place_of(before_broadcasting(i, y.shape))) += x[i];
    });
    t.expect("sum_to", {{"x", x}, {"shape", list(to)}}, {{"y", y}});
  }
}

void check_maxima(ArrayTrial t) {
  const Array x = t.random({2, 3});
  for (double& number : *x.storage) number -= 1000;
  const auto largest = [&](const Index& i) {
    return std::max({x[{i[0], 0}], x[{i[0], 1}], x[{i[0], 2}]});
  };
  t.expect("row_max", {{"x", x}}, {{"y", tabulate({2, 1}, largest)}});
}

// y[…, i, j] = Σ a[…, i, k] · b[…, k, j]
void expect_product(ArrayTrial& t, const Array& a, const Array& b, const Index& shape) {
  const Array y = tabulate(shape, [&](const Index& index) {
    Index in_a = index, in_b = index;
    double total = 0;
    for (int64_t k = 0; k < a.shape.back(); ++k) {
      in_a.back() = in_b[in_b.size() - 2] = k;
      total += stretched(a, in_a) * stretched(b, in_b);
    }
    return total;
  });
  t.expect("matmul", {{"a", a}, {"b", b}}, {{"y", y}});
}

void check_matrices(ArrayTrial t) {
  for (const auto& [left, right] :
       IndexPairs{{{1, 2}, {2, 1}}, {{2, 2}, {2, 2}}, {{2, 3}, {3, 4}}, {{17, 5}, {5, 33}}}) {
    const Array a = t.random(left), b = t.random(right);
    expect_product(t, a, b, {left[0], right[1]});
  }
}

void check_odd_strides(ArrayTrial t) {
  const Array a = t.strided({2, 3}), b = t.strided({3, 4});
  expect_product(t, a, b, {2, 4});
}

void check_stacks(ArrayTrial t) {
  for (const Operands& shapes : std::vector<Operands>{{{2, 1, 2}, {2, 2, 1}, {2, 1, 1}},
                                                      {{2, 3, 4}, {4, 2}, {2, 3, 2}},
                                                      {{2, 1, 3, 4}, {3, 4, 5}, {2, 3, 3, 5}}}) {
    const Array a = t.random(shapes.a), b = t.strided(shapes.b);
    expect_product(t, a, b, shapes.result);
  }
}

}  // namespace

std::vector<Check> array_checks() {
  return {
      {1, "contiguous strides", "work from the last axis to the first; the shape [] has no strides",
       check_contiguous_strides},
      {1, "places",
       "start from the offset, and use the strides that x has, which need not be contiguous",
       check_places},
      {1, "transpose",
       "swap the strides with the sizes, copy nothing, and let x.axis() turn −1 into the last axis",
       check_transpose},
      {1, "slice",
       "add to the offset that x has; 0, 2 and 4 are three indices below 5, so the size rounds up",
       check_slice},
      {1, "reshape", "new strides serve only if x is contiguous, and a view keeps the offset",
       check_reshape},
      {2, "broadcast shapes",
       "line the shapes up at their last axes; either of them may be the one that stretches",
       check_broadcast_shapes},
      {2, "expand", "new axes go in front, and they and any axis of size 1 get the stride 0",
       check_expand},
      {2, "zip",
       "expand both, read them in reading order and not in storage order, and keep a before b",
       check_zip},
      {2, "sums",
       "expand the result to the shape of x: its places then say where each element goes",
       check_sums},
      {2, "maxima", "begin from `start`, and not from 0: all the numbers may be negative",
       check_maxima},
      {3, "matrices", "m, k and n may all differ", check_matrices},
      {3, "odd strides",
       "a transposed matrix is not in reading order in its storage; numbers_of puts it so",
       check_odd_strides},
      {3, "stacks", "broadcast only the leading axes, and move on to the next matrix of b too",
       check_stacks},
  };
}

}  // namespace track
