// Lesson 10's model and loop, for lessons 11 and 12.
#pragma once

#include <clearhead/clearhead.hpp>

#include "examples/lessons/lesson.hpp"

struct Training {
  double loss, max_logit, entropy, bound;  // at the end; with no QK-Norm the bound is infinite
};

inline ch::GPTConfig small_gpt(ch::QKNormForm qk_norm) {
  return {.layers = 2, .width = 64, .heads = 4, .mlp = 128, .qk_norm = qk_norm};
}

// Prints a table of the run as it goes.
inline Training train_and_watch(ch::QKNormForm qk_norm, double rate) {
  const ch::FlushSubnormals at_full_speed;  // a saturated softmax makes many tiny numbers
  const ch::GPT model(small_gpt(qk_norm));
  const ch::Corpus corpus(ch::generate_stories(), model.config().context);
  const ch::CosineSchedule schedule = {.peak = rate, .steps = 150, .warmup = 75};
  ch::AdamW optimizer(model.parameters());

  fmt::print("QK-Norm {}, rate {}\n step    loss   max logit  entropy{}\n", ch::name_of(qk_norm),
             rate, model.logit_bound().defined() ? "    bound" : "");
  Training now{};
  for (int64_t step = 0; step <= schedule.steps; ++step) {
    ch::Pass pass{.statistics = true};
    const Tensor loss = model.loss(corpus.training_batch(/*batch=*/6, /*seed=*/0, step), pass);
    if (step % 25 == 0) {
      const Tensor bound = model.logit_bound();
      now = {loss.item(), ch::amax(pass.metric("max_logit")).item(),
             ch::mean(pass.metric("entropy")).item(),
             bound.defined() ? ch::amax(bound).item() : HUGE_VAL};
      fmt::print("{:5} {:7.2f} {:11.1f} {:8.3f}{}\n", step, now.loss, now.max_logit, now.entropy,
                 bound.defined() ? fmt::format(" {:8.1f}", now.bound) : "");
    }
    optimizer.zero_grad();
    ch::backward(loss);
    optimizer.clip_grad_norm(1);
    optimizer.set_rate(schedule.rate(step));
    optimizer.step();
  }
  return now;
}
