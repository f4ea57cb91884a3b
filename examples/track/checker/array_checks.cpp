#include <cmath>

#include "examples/track/checker/checks.hpp"

namespace track {
namespace {

Expected a_view_of(const Tensor& y) { return {{"y", y}, {"shares_storage", whole(1)}}; }

void check_contiguous_strides(Trial& t) {
  for (const ch::Shape& shape : Shapes{{3}, {2, 3}, {2, 3, 4}, {4, 1, 2, 3}, {}})
    t.expect("contiguous_strides", {{"shape", wholes(shape)}},
             {{"y", wholes(ch::zeros(shape).strides())}});
}

void check_places(Trial& t) {
  for (const ch::Shape& shape : Shapes{{2}, {2, 3}, {3, 2, 4}, {}}) {
    for (const Tensor& x : {t.normal(shape), t.strided(shape)})
      t.expect(
          "places", {{"x", x}},
          {{"y", ch::reshape(ch::arange(1000).as_strided(shape, x.strides(), x.offset()), {-1})}});
  }
}

void check_transpose(Trial& t) {
  for (const ch::Shape& shape : Shapes{{2, 3}, {2, 3, 4}}) {
    const Tensor x = t.strided(shape);
    for (const int64_t b : {1, -1})
      t.expect("transpose", {{"x", x}, {"a", whole(0)}, {"b", whole(b)}},
               a_view_of(ch::transpose(x, 0, b)));
  }
}

void check_slice(Trial& t) {
  for (const ch::Shape& shape : Shapes{{6}, {2, 7}}) {
    const Tensor x = t.strided(shape);
    for (const int64_t step : {1, 2, 3})
      t.expect("slice",
               {{"x", x},
                {"axis", whole(-1)},
                {"start", whole(1)},
                {"stop", whole(6)},
                {"step", whole(step)}},
               a_view_of(ch::slice(x, -1, 1, 6, step)));
  }
}

void check_reshape(Trial& t) {
  for (const auto& [from, to] : ShapePairs{{{2, 3}, {6}}, {{2, 3, 4}, {4, 6}}}) {
    const Tensor plain = ch::select(t.normal(ch::Shape{2}.followed_by(from)), 0, 1),
                 odd = t.strided(from);
    t.expect("reshape", {{"x", plain}, {"shape", wholes(to)}}, a_view_of(ch::reshape(plain, to)));
    t.expect("reshape", {{"x", odd}, {"shape", wholes(to)}}, {{"y", ch::reshape(odd, to)}});
  }
}

void check_broadcast_shapes(Trial& t) {
  for (const auto& [a, b] :
       ShapePairs{{{3}, {1}}, {{3}, {2, 3}}, {{3, 1}, {3}}, {{}, {2}}, {{4, 1, 2}, {3, 1}}})
    t.expect("broadcast_shape", {{"a", wholes(a)}, {"b", wholes(b)}},
             {{"throws", whole(0)}, {"y", wholes((ch::zeros(a) + ch::zeros(b)).shape())}});
  t.expect("broadcast_shape", {{"a", wholes({2, 3})}, {"b", wholes({2})}}, {{"throws", whole(1)}});
}

void check_expand(Trial& t) {
  for (const auto& [from, to] :
       ShapePairs{{{1}, {3}}, {{3}, {2, 3}}, {{3, 1}, {2, 3, 4}}, {{}, {2}}}) {
    const Tensor x = t.strided(from);
    t.expect("expand", {{"x", x}, {"shape", wholes(to)}}, a_view_of(ch::expand(x, to)));
  }
}

void check_zip(Trial& t) {
  for (const auto& [left, right] : ShapePairs{
           {{2}, {2}}, {{2, 3}, {2, 3}}, {{3}, {2, 3}}, {{3, 1}, {3}}, {{2, 1, 4}, {3, 1}}}) {
    const Tensor a = t.strided(left), b = t.normal(right);
    t.expect("zip", {{"a", a}, {"b", b}}, {{"y", a - b}});
  }
}

void check_sums(Trial& t) {
  for (const auto& [from, to] :
       ShapePairs{{{3}, {}}, {{2, 3}, {3}}, {{2, 3}, {2, 1}}, {{2, 3, 4}, {3, 1}}}) {
    const Tensor x = t.strided(from);
    t.expect("sum_to", {{"x", x}, {"shape", wholes(to)}}, {{"y", ch::sum_to(x, to)}});
  }
}

void check_maxima(Trial& t) {
  const Tensor x = t.normal({2, 3}) - 1000;
  t.expect("row_max", {{"x", x}}, {{"y", ch::amax(x, {1}, ch::keep_dims)}});
}

void check_matrices(Trial& t) {
  for (const auto& [left, right] :
       ShapePairs{{{1, 2}, {2, 1}}, {{2, 2}, {2, 2}}, {{2, 3}, {3, 4}}, {{17, 5}, {5, 33}}}) {
    const Tensor a = t.normal(left), b = t.normal(right);
    t.expect("matmul", {{"a", a}, {"b", b}}, {{"y", ch::matmul(a, b)}});
  }
}

void check_odd_strides(Trial& t) {
  const Tensor a = t.strided({2, 3}), b = t.strided({3, 4});
  t.expect("matmul", {{"a", a}, {"b", b}}, {{"y", ch::matmul(a, b)}});
}

void check_stacks(Trial& t) {
  for (const auto& [left, right] :
       ShapePairs{{{2, 1, 2}, {2, 2, 1}}, {{2, 3, 4}, {4, 2}}, {{2, 1, 3, 4}, {3, 4, 5}}}) {
    const Tensor a = t.normal(left), b = t.strided(right);
    t.expect("matmul", {{"a", a}, {"b", b}}, {{"y", ch::matmul(a, b)}});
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
