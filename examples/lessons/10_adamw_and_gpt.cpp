// AdamW and the tiny GPT
#include <clearhead/clearhead.hpp>

#include "examples/lessons/lesson.hpp"

void step_by_hand() {
  section("Two steps of AdamW");
  const double rate = 0.1, beta1 = 0.9, beta2 = 0.95, eps = 1e-8, decay = 0.5;
  const Tensor weight = numbers({1, 1, 1}, {1, 3}).set_requires_grad();
  ch::AdamW optimizer({weight}, {rate, beta1, beta2, eps, decay});

  Tensor w = ch::ones_like(weight), m = ch::zeros_like(w), v = m;
  int t = 0;
  for (const Tensor& g : {numbers({100, 0.01, 1}), numbers({100, 0.01, -1})}) {
    ++t;
    m = beta1 * m + (1 - beta1) * g;
    v = beta2 * v + (1 - beta2) * g * g;
    const Tensor m_hat = m / (1 - std::pow(beta1, t)), v_hat = v / (1 - std::pow(beta2, t));
    w = w * (1 - rate * decay) - rate * m_hat / (ch::sqrt(v_hat) + eps);
    show("gradient", g);
    show("weights", w);

    optimizer.zero_grad();
    ch::backward(ch::sum(weight * g));  // whose gradient is g
    optimizer.step();
  }
  agree("these and ch::AdamW", w, weight);
}

void train(const ch::GPT& model, const ch::Corpus& corpus, int64_t steps) {
  const ch::CosineSchedule schedule = {.peak = 1e-2, .steps = steps};
  ch::AdamW optimizer(model.parameters(), {.weight_decay = 0.01});
  for (int64_t step = 0; step < steps; ++step) {
    const Tensor loss = model.loss(corpus.training_batch(/*batch=*/6, /*seed=*/0, step));
    optimizer.zero_grad();
    ch::backward(loss);
    optimizer.clip_grad_norm(1);
    optimizer.set_rate(schedule.rate(step));
    optimizer.step();
    if (step % 50 == 0) fmt::print("step {:3}  loss {:.2f}\n", step, loss.item());
  }
}

int main() {
  step_by_hand();

  section("The model");
  const ch::GPT model({.layers = 2, .width = 64, .heads = 4, .mlp = 128});
  for (const auto& [name, weight] : model.weights()) {
    if (!name.starts_with("blocks.1")) fmt::print("{:<36} {}\n", name, weight.shape());
  }
  fmt::print("{} parameters, with blocks.1\n", model.parameter_count());

  section("Training");
  const ch::Corpus corpus(ch::generate_stories(), model.config().context);
  train(model, corpus, /*steps=*/200);
  const double held_out = model.loss(corpus.held_out_windows(0, 32)).item();
  fmt::print("held-out loss {:.2f}\n", held_out);
  claim("that is under 1 nat for each byte, from ln 256 = 5.55", held_out < 1);
  fmt::print("\nBen found the{}\n",
             ch::generate_text(model, "Ben found the", {.max_tokens = 50, .temperature = 0}));
  return exit_status();
}
