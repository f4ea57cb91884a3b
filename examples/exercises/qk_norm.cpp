// Lesson 12b: write the backward pass of cosine attention's logits
//
// q is [queries, d], k is [keys, d], and the temperature has the shape []. Each logit is
// temperature · cos(angle between its q and its k). Return {dq, dk, dtemperature}. You need
// lesson 3's matmul, and lesson 6's gradient with a sum where it had a mean.
#include "examples/course/exercise.hpp"

Tensor length_of(const Tensor& x) { return ch::l2_norm(x, {1}, ch::keep_dims); }

Tensor forward(const Tensor& q, const Tensor& k, const Tensor& temperature) {
  return temperature * ch::matmul(q / length_of(q), ch::transpose(k / length_of(k), 0, 1));
}

Tensors backward(const Tensor& dy, const Tensor& q, const Tensor& k, const Tensor& temperature) {
#ifdef SOLUTION
  // Only the part of a gradient that turns the vector gets through.
  const auto through_norm = [](const Tensor& dunit, const Tensor& x) {
    const Tensor unit = x / length_of(x);
    return (dunit - unit * ch::sum(dunit * unit, {1}, ch::keep_dims)) / length_of(x);
  };
  const Tensor dcosines = dy * temperature;
  return {through_norm(ch::matmul(dcosines, k / length_of(k)), q),
          through_norm(ch::matmul(ch::transpose(dcosines, 0, 1), q / length_of(q)), k),
          ch::sum(dy * forward(q, k, ch::ones_like(temperature)))};
#else
  return {todo(), todo(), todo()};
#endif
}

// ---- checks: a learner's copy ends above this line ----
// Refused: rms_norm layer_norm rms_norm_rope
#include "examples/course/checks.hpp"

Tensor reference(const Tensor& q, const Tensor& k, const Tensor& temperature) {
  return ch::linear(ch::rms_norm(q, {}, 0), ch::rms_norm(k, {}, 0)) * temperature / q.size(1);
}

Inputs inputs(Draw& draw) {
  const int64_t queries = draw.size(), keys = draw.size(), d = draw.size();
  return {{"q", draw.normal({queries, d})},
          {"k", draw.normal({keys, d})},
          {"temperature", 10 + draw.normal({})}};
}
