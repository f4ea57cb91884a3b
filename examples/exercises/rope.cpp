// Lesson 7: write RoPE, forward and backward
//
// x is [positions, d], and cos and sin are [positions, d / 2]. Channels i and i + d / 2 are a point
// (a, b) in a plane, which turns anticlockwise by the angle with cos[position][i] and
// sin[position][i]. The angles are constants, so return {dx} alone. Do not call ch::rope.
//
// Useful: ch::slice(x, 1, start, stop), ch::cat({left, right}, 1).
#include "examples/course/exercise.hpp"

Tensor forward(const Tensor& x, const Tensor& cos, const Tensor& sin) {
#ifdef SOLUTION
  const int64_t half = x.size(1) / 2;
  const Tensor a = ch::slice(x, 1, 0, half), b = ch::slice(x, 1, half, 2 * half);
  return ch::cat({a * cos - b * sin, a * sin + b * cos}, 1);
#else
  return todo();
#endif
}

Tensors backward(const Tensor& dy, const Tensor& /*x*/, const Tensor& cos, const Tensor& sin) {
#ifdef SOLUTION
  return {forward(dy, cos, -sin)};  // a rotation's transpose turns the other way
#else
  return {todo()};
#endif
}

// ---- checks: a learner's copy ends above this line ----
// Refused: rope rms_norm_rope
#include "examples/course/checks.hpp"

Tensor reference(const Tensor& x, const Tensor& cos, const Tensor& sin) {
  return ch::rope(x, {cos, sin});
}

Inputs inputs(Draw& draw) {
  const int64_t positions = draw.size(), pairs = draw.size();
  const Tensor angles = draw.normal({positions, pairs});
  return {{"x", draw.normal({positions, 2 * pairs})},
          {.name = "cos", .value = ch::cos(angles), .constant = true},
          {.name = "sin", .value = ch::sin(angles), .constant = true}};
}
