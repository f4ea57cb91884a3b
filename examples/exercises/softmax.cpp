// Lesson 5a: write softmax, forward and backward
//
// x is [rows, classes], and each row gets a softmax of its own. Some of the checks' rows lie near
// 1000 and some near −1000. Do not call ch::softmax.
//
// Useful: ch::exp(a), ch::amax(a, {1}, ch::keep_dims), ch::sum(a, {1}, ch::keep_dims).
#include "examples/course/exercise.hpp"

Tensor forward(const Tensor& x) {
#ifdef SOLUTION
  const Tensor exponentials = ch::exp(x - ch::amax(x, {1}, ch::keep_dims));
  return exponentials / ch::sum(exponentials, {1}, ch::keep_dims);
#else
  return todo();
#endif
}

Tensors backward(const Tensor& dy, const Tensor& x) {
  const Tensor p = forward(x);
#ifdef SOLUTION
  return {p * (dy - ch::sum(p * dy, {1}, ch::keep_dims))};
#else
  return {todo()};
#endif
}

// ---- checks: a learner's copy ends above this line ----
// Refused: softmax log_softmax attention attention_with_statistics
#include "examples/course/checks.hpp"

Tensor reference(const Tensor& x) { return ch::softmax(x, 1); }

Inputs inputs(Draw& draw) {
  const int64_t rows = draw.size(), classes = draw.size();
  const Tensor far_apart = ch::where(ch::reshape(ch::arange(rows), {rows, 1}) == 0, 1000, -1000);
  const Tensor x = draw.normal({rows, classes});
  return {{"x", draw.trial() == Draw::trials - 1 ? x + far_apart : x}};
}
