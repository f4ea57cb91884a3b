// Low precision: bf16 and FP8
#include "examples/lessons/lesson.hpp"

Tensor in_bf16(const Tensor& x) { return x.to(ch::DType::bf16).to(x.dtype()); }
Tensor in_e4m3(const Tensor& x) { return ch::round_to_fp8(x, ch::Fp8::e4m3); }

void round_some_numbers() {
  section("What each format makes of a number");
  fmt::print("  number        bf16        E4M3        E5M2\n");
  for (const double number : {3.3, 257.0, 1000.0, 1e6, 0.01, 0.0005}) {
    const Tensor x = numbers({number});
    fmt::print("{:8g} {:11g} {:11g} {:11g}\n", number, in_bf16(x).item(), in_e4m3(x).item(),
               ch::round_to_fp8(x, ch::Fp8::e5m2).item());
  }
}

void take_small_steps() {
  section("1, plus 0.001 a thousand times");
  for (const ch::DType dtype : {ch::DType::f32, ch::DType::bf16}) {
    Tensor weight = ch::ones({1}, dtype);
    for (int step = 0; step < 1000; ++step) weight = weight + 0.001;
    fmt::print("{:<5} {:.3f}\n", ch::name_of(dtype), weight.item());
  }
}

// Softmax is blind to the shift. Rounding is not.
void shift_the_logits() {
  section("softmax(shift + (0, 0.5, 1)), with the logits in bf16");
  for (const double shift : {0, 100, 200, 1000}) {
    show(fmt::format("shift {}", shift), ch::softmax(in_bf16(shift + numbers({0, 0.5, 1}))));
  }
}

// The share of each query's attention that rounding q and k moves to other keys.
double attention_moved(const Tensor& q, const Tensor& k) {
  const auto weights = [](const Tensor& queries, const Tensor& keys) {
    return ch::softmax(ch::composed::attention_logits(queries, keys));
  };
  return ch::mean(ch::sum(ch::abs(weights(in_e4m3(q), in_e4m3(k)) - weights(q, k)), {3})).item() /
         2;
}

void round_queries_and_keys() {
  section("Attention with q and k in E4M3");
  fmt::print("size of q, k  flushed  saturated  weight moved  with QK-Norm\n");
  for (const double size : {0.001, 1.0, 10.0, 1000.0}) {
    const Tensor q = size * noise({1, 4, 64, 32}, 1), k = size * noise({1, 4, 64, 32}, 2);
    const auto percent = [](const Tensor& chosen) { return 100 * ch::mean(chosen).item(); };
    fmt::print("{:12g} {:7.0f}% {:9.0f}% {:12.0f}% {:12.0f}%\n", size, percent(in_e4m3(q) == 0),
               percent(ch::abs(q) > 448), 100 * attention_moved(q, k),
               100 * attention_moved(ch::rms_norm(q, {}), ch::rms_norm(k, {})));
  }
}

void mix_precisions() {
  section("Mixed precision");
  const ch::GPT model({.layers = 2, .width = 64, .heads = 4, .mlp = 128});
  const Tensor windows = ch::randint(256, {4, 65}, ch::RandomKey(0));
  const Tensor table = model.parameters()[0].value;
  ch::Pass pass{.matmul_dtype = ch::DType::bf16};
  const Tensor mixed = ch::grad(model.loss(windows, pass), {table})[0];
  const Tensor exact = ch::grad(model.loss(windows), {table})[0];
  const double error = (ch::l2_norm(mixed - exact) / ch::l2_norm(exact)).item();
  fmt::print("the embedding's gradient is {}, and off by {:.2f} percent\n", mixed.dtype(),
             100 * error);
}

int main() {
  round_some_numbers();
  take_small_steps();
  shift_the_logits();
  round_queries_and_keys();
  mix_precisions();
  return exit_status();
}
