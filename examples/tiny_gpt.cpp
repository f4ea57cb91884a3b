// Trains the tiny GPT twice at a learning rate that is far too high: without QK-Norm, and with it.
//
//   ./run example tiny_gpt [STEPS]
#include <clearhead/clearhead.hpp>

namespace ch = clearhead;

void train(ch::QKNormForm qk_norm, const ch::Corpus& corpus, int64_t steps) {
  const ch::GPT model({.qk_norm = qk_norm});
  const ch::CosineSchedule schedule = {.peak = 0.1, .steps = steps};
  ch::AdamW optimizer(model.parameters(), {.weight_decay = 1e-4 / schedule.peak});

  fmt::print("\nQK-Norm: {}\n step    loss   max logit  entropy\n", ch::name_of(qk_norm));
  for (int64_t step = 0; step < steps; ++step) {
    const ch::Tensor windows = corpus.training_batch(/*batch=*/12, /*seed=*/0, step);
    ch::Pass pass{.statistics = true};
    const ch::Tensor loss = model.loss(windows, pass);

    optimizer.zero_grad();
    ch::backward(loss);
    optimizer.clip_grad_norm(1);
    optimizer.set_rate(schedule.rate(step));
    optimizer.step();

    if (step % 25 == 0 || step == steps - 1) {
      fmt::print("{:5} {:7.3f} {:11.1f} {:8.3f}\n", step, loss.item(),
                 ch::amax(pass.metric("max_logit")).item(),
                 ch::mean(pass.metric("entropy")).item());
    }
  }
  const char* prompt = "Ben found the blue map. Ada took the old pen. The map is";
  fmt::print("{}{}\n", prompt,
             ch::generate_text(model, prompt, {.max_tokens = 6, .temperature = 0}));
}

int main(int argc, char** argv) try {
  const int64_t steps = argc > 1 ? std::stoll(argv[1]) : 300;
  const ch::FlushSubnormals at_full_speed;  // a saturated softmax makes many tiny numbers
  const ch::Corpus corpus(ch::generate_stories(), ch::GPTConfig().context);
  train(ch::QKNormForm::none, corpus, steps);
  train(ch::QKNormForm::rms, corpus, steps);
} catch (const std::exception& error) {
  fmt::print(stderr, "tiny_gpt: {}\n", error.what());
  return 1;
}
