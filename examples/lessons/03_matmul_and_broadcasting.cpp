// Gradients of matmul and of broadcasting
#include "examples/lessons/lesson.hpp"

// Each product a[i][k] · b[k][j] went into y[i][j], so it sends dy[i][j] · b[k][j] back to a[i][k].
Tensor da_by_loops(const Tensor& dy, const Tensor& b) {
  const int64_t rows = dy.size(0), columns = dy.size(1), inner = b.size(0);
  const std::vector<double> dy_at = dy.to_vector(), b_at = b.to_vector();
  std::vector<double> da(rows * inner);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t k = 0; k < inner; ++k) {
        da[i * inner + k] += dy_at[i * columns + j] * b_at[k * columns + j];
      }
    }
  }
  return numbers(da, {rows, inner});
}

int main() {
  const Tensor a = numbers({1, 2, 3, 4}, {2, 2}).set_requires_grad();
  const Tensor b = numbers({5, 6, 7, 8}, {2, 2}).set_requires_grad();
  const Tensor bias = numbers({10, 20}).set_requires_grad();
  const Tensor dy = numbers({1, 0, 2, -1}, {2, 2});

  section("Forward");
  const Tensor y = ch::matmul(a, b) + bias;
  show("a b + bias", y);

  section("Backward");
  const ch::NamedTensors names = {{"a", a}, {"b", b}, {"bias", bias}, {"y", y}};
  fmt::print("{}", ch::trace_backward(y, names, {.cotangent = dy}));
  agree("three loops and a.grad()", da_by_loops(dy, b), a.grad());
  agree("dy bT and a.grad()", ch::matmul(dy, ch::transpose(b, 0, 1)), a.grad());
  agree("aT dy and b.grad()", ch::matmul(ch::transpose(a, 0, 1), dy), b.grad());
  agree("dy's column sums and bias.grad()", ch::sum(dy, {0}), bias.grad());

  section("The Jacobian that backward never builds");
  const auto product = [&](const Tensors& in) { return ch::matmul(in[0], b); };
  const Tensor jacobian = ch::reshape(ch::jacobian(product, {a})[0], {4, 4});
  show("dy/da", jacobian);
  show("dy times dy/da", ch::matmul(ch::reshape(dy, {4}), jacobian));

  section("Whichever axes were stretched are summed");
  for (const ch::Shape& shape : {ch::Shape{3}, ch::Shape{2, 1}, ch::Shape{}}) {
    const Tensor small = ch::zeros(shape, ch::DType::f64).set_requires_grad();
    ch::backward(ch::zeros({2, 3}, ch::DType::f64) + small,
                 {.cotangent = numbers({1, 2, 3, 4, 5, 6}, {2, 3})});
    show(fmt::format("shape {}", shape), small.grad());
  }
  return exit_status();
}
