// Lesson 8: write the backward pass of causal attention
//
// q and k are [tokens, d], and v is [tokens, value size]. Return {dq, dk, dv}. Work back through
// forward a line at a time, and do not forget the scale.
#include "examples/course/exercise.hpp"

Tensor transposed(const Tensor& x) { return ch::transpose(x, 0, 1); }

Tensor weights_of(const Tensor& q, const Tensor& k) {
  const Tensor s = ch::matmul(q, transposed(k)) / std::sqrt(q.size(1));
  const Tensor positions = ch::arange(q.size(0));
  return ch::softmax(ch::where(positions <= ch::unsqueeze(positions, 1), s, -HUGE_VAL));
}

Tensor forward(const Tensor& q, const Tensor& k, const Tensor& v) {
  return ch::matmul(weights_of(q, k), v);
}

Tensors backward(const Tensor& dy, const Tensor& q, const Tensor& k, const Tensor& v) {
  const Tensor p = weights_of(q, k);
#ifdef SOLUTION
  const Tensor dp = ch::matmul(dy, transposed(v));
  // Where the mask hides a key, p is 0, and so ds is too.
  const Tensor ds = p * (dp - ch::sum(p * dp, {1}, ch::keep_dims)) / std::sqrt(q.size(1));
  return {ch::matmul(ds, k), ch::matmul(transposed(ds), q), ch::matmul(transposed(p), dy)};
#else
  return {todo(), todo(), todo()};
#endif
}

// ---- checks: a learner's copy ends above this line ----
// Refused: attention attention_with_statistics
#include "examples/course/checks.hpp"

Tensor reference(const Tensor& q, const Tensor& k, const Tensor& v) {
  const auto one_head = [](const Tensor& x) { return ch::unsqueeze(ch::unsqueeze(x, 0), 0); };
  return ch::reshape(ch::attention(one_head(q), one_head(k), one_head(v), {.causal = true}),
                     v.shape());
}

Inputs inputs(Draw& draw) {
  const int64_t tokens = draw.size(), d = draw.size(), value_size = draw.size();
  return {{"q", draw.normal({tokens, d})},
          {"k", draw.normal({tokens, d})},
          {"v", draw.normal({tokens, value_size})}};
}
