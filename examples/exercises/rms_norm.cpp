// Lesson 6a: write the backward pass of RMSNorm, with a gain
//
// x is [rows, d], and gain is [d]. Return {dx, dgain}.
#include "examples/course/exercise.hpp"

constexpr double eps = 1e-6;

Tensor row_mean(const Tensor& x) { return ch::mean(x, {1}, ch::keep_dims); }

Tensor forward(const Tensor& x, const Tensor& gain) {
  return x / ch::sqrt(row_mean(x * x) + eps) * gain;
}

Tensors backward(const Tensor& dy, const Tensor& x, const Tensor& gain) {
  const Tensor r = ch::sqrt(row_mean(x * x) + eps);
  const Tensor unit = x / r;
#ifdef SOLUTION
  const Tensor dunit = dy * gain;
  const Tensor dx = (dunit - unit * row_mean(dunit * unit)) / r;
  const Tensor dgain = ch::sum(dy * unit, {0});
#else
  const Tensor dx = todo();
  const Tensor dgain = todo();
#endif
  return {dx, dgain};
}

// ---- checks: a learner's copy ends above this line ----
// Refused: rms_norm layer_norm rms_norm_rope
#include "examples/course/checks.hpp"

Tensor reference(const Tensor& x, const Tensor& gain) { return ch::rms_norm(x, gain, 1e-6); }

Inputs inputs(Draw& draw) {
  const int64_t rows = draw.size(), d = draw.size();
  return {{"x", draw.normal({rows, d})}, {"gain", draw.normal({d})}};
}
