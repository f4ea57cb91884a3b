// Stage 5: op gradients, and a gradcheck
#pragma once

#include "04_engine.hpp"

namespace mine {

inline Tensor operator*(const Tensor& x, double c) {
  return record(x->value * c, {x}, [c](const Array& dy) { return std::vector{dy * c}; });
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  return record(matmul(a->value, b->value), {a, b}, [a = a->value, b = b->value](const Array& dy) {
    return std::vector{matmul(dy, transpose(b, -2, -1)), matmul(transpose(a, -2, -1), dy)};
  });
}

Tensor transpose(const Tensor& x, int a, int b) {
  return record(transpose(x->value, a, b), {x},
                [a, b](const Array& dy) { return std::vector{transpose(dy, a, b)}; });
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  return record(reshape(x->value, shape), {x},
                [own = x->value.shape](const Array& dy) { return std::vector{reshape(dy, own)}; });
}

// 1 / (1 + e^(−x)).
Tensor sigmoid(const Tensor& x) {
  const Array y = map(x->value, [](double u) { return 1 / (1 + std::exp(-u)); });
  return record(y, {x}, [y](const Array& dy) {
    return std::vector{zip(dy, y, [](double d, double s) { return d * s * (1 - s); })};
  });
}

// x [..., inputs] by a weight [outputs, inputs], as one large product.
inline Tensor linear(const Tensor& x, const Tensor& weight) {
  const int inputs = x->value.size(-1), rows = count_of(x->value.shape) / inputs;
  return reshape(matmul(reshape(x, {rows, inputs}), transpose(weight, 0, 1)),
                 with_last(x->value.shape, weight->value.size(0)));
}

// The largest gap, over the elements of x, between what backward gives and a central difference.
double gradcheck(const std::function<Tensor(const Tensor&)>& f, const Array& x) {
  const Tensor input = leaf(x), y = f(input);
  // Each output has a weight of its own: their plain sum would let many mistakes pass.
  const Array weights =
      map(y->value, [i = 0](double /*y*/) mutable { return std::sin(++i * 2.4); });
  backward(y, weights);
  const Numbers claimed = numbers_of(input->grad);
  const auto nudged = [&](size_t i, double step) {
    Numbers numbers = numbers_of(x);
    numbers[i] += step;
    return numbers_of(sum_to(f(leaf(make_array(x.shape, numbers)))->value * weights, {}))[0];
  };
  double worst = 0;
  for (size_t i = 0; i < claimed.size(); ++i)
    worst = std::max(worst, std::abs(claimed[i] - (nudged(i, 1e-5) - nudged(i, -1e-5)) / 2e-5));
  return worst;
}

}  // namespace mine
