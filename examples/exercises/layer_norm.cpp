// Lesson 6b: write LayerNorm, forward and backward
//
// x is [rows, d], and gain and bias are [d]. With c = x − mean(x) in each row,
// y = c / √(mean(c²) + eps) · gain + bias. Return {dx, dgain, dbias}. Do not call ch::layer_norm.
#include "examples/course/exercise.hpp"

constexpr double eps = 1e-5;

Tensor row_mean(const Tensor& x) { return ch::mean(x, {1}, ch::keep_dims); }

Tensor forward(const Tensor& x, const Tensor& gain, const Tensor& bias) {
#ifdef SOLUTION
  const Tensor centred = x - row_mean(x);
  return centred / ch::sqrt(row_mean(centred * centred) + eps) * gain + bias;
#else
  return todo();
#endif
}

Tensors backward(const Tensor& dy, const Tensor& x, const Tensor& gain, const Tensor& /*bias*/) {
#ifdef SOLUTION
  // Back through RMSNorm, and then through the centring, which is its own transpose.
  const Tensor centred = x - row_mean(x);
  const Tensor r = ch::sqrt(row_mean(centred * centred) + eps);
  const Tensor unit = centred / r, dunit = dy * gain;
  const Tensor dcentred = (dunit - unit * row_mean(dunit * unit)) / r;
  return {dcentred - row_mean(dcentred), ch::sum(dy * unit, {0}), ch::sum(dy, {0})};
#else
  return {todo(), todo(), todo()};
#endif
}

// ---- checks: a learner's copy ends above this line ----
// Refused: rms_norm layer_norm rms_norm_rope
#include "examples/course/checks.hpp"

Tensor reference(const Tensor& x, const Tensor& gain, const Tensor& bias) {
  return ch::layer_norm(x, gain, bias, 1e-5);
}

Inputs inputs(Draw& draw) {
  const int64_t rows = draw.size(), d = draw.size() + 1;
  return {{"x", draw.normal({rows, d})}, {"gain", draw.normal({d})}, {"bias", draw.normal({d})}};
}
