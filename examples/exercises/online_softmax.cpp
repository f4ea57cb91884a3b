// Lesson 9: find the bug in an online softmax
//
// The op is softmax(s) · v, for logits s [queries, keys] and values v [keys, size]. It reads two
// keys at a time. The backward pass is right, if the forward pass is.
#include "examples/course/exercise.hpp"

struct Running {
  Tensor m, l, o;
};

Running scan(const Tensor& s, const Tensor& v) {
  Tensor m = ch::full({s.size(0), 1}, -HUGE_VAL, s.dtype());
  Tensor l = ch::zeros_like(m), o = ch::zeros_like(m);
  for (int64_t first = 0; first < s.size(1); first += 2) {
    const Tensor logits = ch::slice(s, 1, first, first + 2);
    const Tensor new_m = ch::maximum(m, ch::amax(logits, {1}, ch::keep_dims));
    const Tensor weights = ch::exp(logits - new_m);
    o = o * ch::exp(m - new_m) + ch::matmul(weights, ch::slice(v, 0, first, first + 2));
#ifdef SOLUTION
    // l's terms were measured against the old maximum, just as o's were.
    l = l * ch::exp(m - new_m) + ch::sum(weights, {1}, ch::keep_dims);
#else
    l = l + ch::sum(weights, {1}, ch::keep_dims);
#endif
    m = new_m;
  }
  return {m, l, o};
}

Tensor forward(const Tensor& s, const Tensor& v) {
  const Running end = scan(s, v);
  return end.o / end.l;
}

Tensors backward(const Tensor& dy, const Tensor& s, const Tensor& v) {
  const Running end = scan(s, v);
  const Tensor p = ch::exp(s - end.m) / end.l;
  const Tensor expected = ch::sum(dy * end.o / end.l, {1}, ch::keep_dims);
  return {p * (ch::matmul(dy, ch::transpose(v, 0, 1)) - expected),
          ch::matmul(ch::transpose(p, 0, 1), dy)};
}

// ---- checks: a learner's copy ends above this line ----
// Refused: softmax log_softmax attention attention_with_statistics
#include "examples/course/checks.hpp"

Tensor reference(const Tensor& s, const Tensor& v) { return ch::matmul(ch::softmax(s), v); }

// Along a row the logits climb, so that the maximum keeps changing. In one trial they plunge.
Inputs inputs(Draw& draw) {
  const int64_t queries = draw.size(), keys = 2 * draw.size() + 1, size = draw.size();
  const Tensor climb = ch::arange(keys, ch::DType::f64) * (draw.trial() == 1 ? -200 : 1);
  return {{"s", draw.normal({queries, keys}) + climb}, {"v", draw.normal({keys, size})}};
}
