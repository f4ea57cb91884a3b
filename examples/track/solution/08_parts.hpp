// Stage 8: RMSNorm, RoPE and SwiGLU
#pragma once

#include "07_adamw.hpp"

namespace mine {

// x / √(mean(x²) + 1e-6) · gain, along the last axis.
Tensor rms_norm(const Tensor& x, const Tensor& gain) {
  const double share = 1.0 / x->value.size(-1);
  const Array r =
      map(row_sum(x->value * x->value), [&](double sum) { return std::sqrt(sum * share + 1e-6); });
  const Array x_hat = x->value / r;
  // Scaling x changes nothing, so dx has no part along x̂.
  const auto backward = [=](const Array& dy) {
    return std::vector{(dy - x_hat * (row_sum(dy * x_hat) * share)) / r};
  };
  return record(x_hat, {x}, backward) * gain;
}

// x is [..., positions, d]. Channels i and i + d/2 are a point in a plane, which turns by
// direction · position · 10000^(−2i/d).
Array rotate(const Array& x, double direction) {
  const int positions = x.size(-2), d = x.size(-1), half = d / 2;
  Numbers y = numbers_of(x);
  for (int i = 0; i < half; ++i) {
    for (int position = 0; position < positions; ++position) {
      const double angle = direction * position * std::pow(10000, -2.0 * i / d),
                   cos = std::cos(angle), sin = std::sin(angle);
      for (int at = position * d + i; at < std::ssize(y); at += positions * d) {
        const double a = y[at], b = y[at + half];
        y[at] = a * cos - b * sin;
        y[at + half] = a * sin + b * cos;
      }
    }
  }
  return make_array(x.shape, y);
}

// It turns forwards, with direction 1.
Tensor rope(const Tensor& x) {
  return record(rotate(x->value, 1), {x},
                [](const Array& dy) { return std::vector{rotate(dy, -1)}; });
}

// silu(gate) · up, where silu(z) = z · sigmoid(z).
Tensor swiglu(const Tensor& gate, const Tensor& up) {
  return gate * sigmoid(gate) * up;  // the engine finds its gradient
}

}  // namespace mine
