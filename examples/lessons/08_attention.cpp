// Attention, forward and backward
#include "examples/lessons/lesson.hpp"

Tensor transposed(const Tensor& x) { return ch::transpose(x, -2, -1); }

// The library's attention takes [batch, heads, length, size]. Here there is one head of one sample.
Tensor fused(const Tensors& qkv) {
  const auto one_head = [](const Tensor& x) { return ch::unsqueeze(ch::unsqueeze(x, 0), 0); };
  const Tensor out =
      ch::attention(one_head(qkv[0]), one_head(qkv[1]), one_head(qkv[2]), {.causal = true});
  return ch::reshape(out, qkv[2].shape());
}

void work_two_tokens() {
  const Tensor q = numbers({1, std::log(3)}, {2, 1}).set_requires_grad();
  const Tensor k = numbers({0, 1}, {2, 1}).set_requires_grad();
  const Tensor v = numbers({4, 8}, {2, 1}).set_requires_grad();
  const Tensor mask = numbers({0, -HUGE_VAL, 0, 0}, {2, 2});

  section("Forward");
  const Tensor s = ch::matmul(q, transposed(k)) + mask;  // d is 1, so 1 / √d is too
  const Tensor p = ch::softmax(s);
  const Tensor out = ch::matmul(p, v);
  show("S", s);
  show("P", p);
  show("O", out);

  section("Backward");
  const Tensor dout = numbers({0, 1}, {2, 1});
  const ch::NamedTensors names = {{"Q", q}, {"K", k}, {"V", v}, {"S", s}, {"P", p}, {"O", out}};
  fmt::print("{}", ch::trace_backward(out, names, {.cotangent = dout}));
  agree("these and the fused kernel's gradients", ch::cat({q.grad(), k.grad(), v.grad()}),
        ch::cat(ch::grad(fused({q, k, v}), {q, k, v}, {.cotangent = dout})));
}

void explain_the_scale() {
  section("Why divide by the root of d");
  fmt::print("   d  spread of q.k  largest weight, unscaled  scaled\n");
  for (const int64_t d : {4, 64, 1024}) {
    const Tensor s = ch::matmul(noise({64, d}, 1), transposed(noise({64, d}, 2)));
    const auto largest_weight = [](const Tensor& logits) {
      return ch::mean(ch::amax(ch::softmax(logits), {1})).item();
    };
    fmt::print("{:4} {:14.1f} {:25.2f} {:7.2f}\n", d, ch::sqrt(ch::mean(s * s)).item(),
               largest_weight(s), largest_weight(s / std::sqrt(d)));
  }
}

void go_beyond_gradients() {
  section("Through the fused kernel, by way of its twin");
  const Tensors qkv = {noise({6, 4}, 1), noise({6, 4}, 2), noise({6, 4}, 3)};
  const Tensors directions = {noise({6, 4}, 4), noise({6, 4}, 5), noise({6, 4}, 6)};
  const auto rate_of_change = [&](const ch::TensorFunction& f) {
    const auto moved = [&](double h) {
      return f(
          {qkv[0] + h * directions[0], qkv[1] + h * directions[1], qkv[2] + h * directions[2]});
    };
    return (moved(1e-5) - moved(-1e-5)) / 2e-5;
  };
  const auto loss = [](const Tensors& in) { return ch::sum(ch::pow(fused(in), 2)); };
  const auto gradient = [&](const Tensors& in) { return ch::cat(ch::jacobian(loss, in)); };
  agree("jvp and finite differences", ch::jvp(fused, qkv, directions), rate_of_change(fused), 1e-7);
  agree("hvp and finite differences", ch::cat(ch::hvp(loss, qkv, directions)),
        rate_of_change(gradient), 1e-7);
  show("O[i] uses V[j]", ch::amax(ch::abs(ch::jacobian(fused, qkv)[2]), {1, 3}) > 0);
}

int main() {
  work_two_tokens();
  explain_the_scale();
  go_beyond_gradients();
  return exit_status();
}
