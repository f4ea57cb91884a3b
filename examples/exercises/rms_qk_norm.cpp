// Lesson 12a: write the backward pass of QK-Norm's logits
//
// q is [queries, d], k is [keys, d], and each gain is [d]. Return {dq, dk, dq_gain, dk_gain}. Go
// back through lesson 3's matmul, and then through lesson 6's RMSNorm once for each side.
#include "examples/course/exercise.hpp"

Tensor row_mean(const Tensor& x) { return ch::mean(x, {1}, ch::keep_dims); }
Tensor rms_of(const Tensor& x) { return ch::sqrt(row_mean(x * x) + 1e-6); }

Tensor forward(const Tensor& q, const Tensor& k, const Tensor& q_gain, const Tensor& k_gain) {
  return ch::matmul(q / rms_of(q) * q_gain, ch::transpose(k / rms_of(k) * k_gain, 0, 1)) /
         std::sqrt(q.size(1));
}

Tensors backward(const Tensor& dy, const Tensor& q, const Tensor& k, const Tensor& q_gain,
                 const Tensor& k_gain) {
  const Tensor q_hat = q / rms_of(q), k_hat = k / rms_of(k);
#ifdef SOLUTION
  const Tensor ds = dy / std::sqrt(q.size(1));
  const Tensor dq_normed = ch::matmul(ds, k_hat * k_gain),
               dk_normed = ch::matmul(ch::transpose(ds, 0, 1), q_hat * q_gain);
  // No part of the gradient lengthens q or k, so nothing rewards larger weights.
  const auto through_norm = [](const Tensor& g, const Tensor& hat, const Tensor& x) {
    return (g - hat * row_mean(g * hat)) / rms_of(x);
  };
  return {through_norm(dq_normed * q_gain, q_hat, q), through_norm(dk_normed * k_gain, k_hat, k),
          ch::sum(dq_normed * q_hat, {0}), ch::sum(dk_normed * k_hat, {0})};
#else
  return {todo(), todo(), todo(), todo()};
#endif
}

// ---- checks: a learner's copy ends above this line ----
// Refused: rms_norm layer_norm rms_norm_rope
#include "examples/course/checks.hpp"

Tensor reference(const Tensor& q, const Tensor& k, const Tensor& q_gain, const Tensor& k_gain) {
  return ch::linear(ch::rms_norm(q, q_gain), ch::rms_norm(k, k_gain)) / std::sqrt(q.size(1));
}

Inputs inputs(Draw& draw) {
  const int64_t queries = draw.size(), keys = draw.size(), d = draw.size();
  return {{"q", draw.normal({queries, d})},
          {"k", draw.normal({keys, d})},
          {"q_gain", draw.normal({d})},
          {"k_gain", draw.normal({d})}};
}
