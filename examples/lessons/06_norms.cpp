// RMSNorm and LayerNorm
#include "examples/lessons/lesson.hpp"

// With no gain, no bias and no ε, so that the numbers come out round.
Tensor rms(const Tensors& in) { return ch::rms_norm(in[0], {}, 0); }
Tensor layer(const Tensors& in) { return ch::layer_norm(in[0], {}, {}, 0); }

int main() {
  const Tensor x = numbers({1, 1, 7, 7}).set_requires_grad();
  const Tensor dy = numbers({1, 0, 0, 0});

  section("RMSNorm");
  const Tensor r = ch::sqrt(ch::mean(x * x));
  const Tensor y = x / r;
  const Tensor dx = (dy - y * ch::mean(dy * y)) / r;
  show("y", y);
  show("dx", dx);
  show("dx . x", ch::sum(dx * x));
  agree("the formula and the kernel", dx, ch::grad(rms({x}), {x}, {.cotangent = dy})[0]);

  section("The same gradient, one primitive at a time");
  fmt::print("{}", ch::trace_backward(y, {{"x", x}, {"r", r}, {"y", y}}, {.cotangent = dy}));

  section("LayerNorm");
  show("y", layer({x}));
  show("dx", ch::grad(layer({x}), {x}, {.cotangent = dy})[0]);

  section("What each cannot see");
  show("RMS, scaling", ch::jvp(rms, {x}, {x}));
  show("RMS, shifting", ch::jvp(rms, {x}, {ch::ones_like(x)}));
  show("Layer, scaling", ch::jvp(layer, {x}, {x}));
  show("Layer, shifting", ch::jvp(layer, {x}, {ch::ones_like(x)}));

  section("Small inputs, large gradients");
  fmt::print("x times   |dx|, eps 0  |dx|, eps 1e-6\n");
  for (const double scale : {1e2, 1.0, 1e-2, 1e-4, 1e-6}) {
    const Tensor scaled = x * scale;
    const auto gradient_norm = [&](double eps) {
      return ch::l2_norm(ch::grad(ch::rms_norm(scaled, {}, eps), {scaled}, {.cotangent = dy})[0]);
    };
    fmt::print("{:7.0e} {:13.3g} {:15.3g}\n", scale, gradient_norm(0).item(),
               gradient_norm(1e-6).item());
  }
  return exit_status();
}
