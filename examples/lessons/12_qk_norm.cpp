// Mending it: QK-Norm, its bound and its forms
#include <clearhead/clearhead.hpp>

#include "examples/lessons/training.hpp"

Tensor logit_of(const Tensor& q, const Tensor& k) { return ch::sum(q * k) / std::sqrt(q.numel()); }

void work_one_logit() {
  section("One logit, with d = 4");
  fmt::print("  c    plain  with QK-Norm\n");
  for (const double c : {1, 10, 100}) {
    const Tensor q = numbers({1, 1, 7, 7}) * c, k = numbers({2, 2, 2, 2}) * c;
    fmt::print("{:3} {:8} {:13.4f}\n", c, logit_of(q, k).item(),
               logit_of(ch::rms_norm(q, {}), ch::rms_norm(k, {})).item());
  }
}

// Each gain is large only where the other is small, but a quarter turn swaps the two channels.
void rotate_between_the_gains() {
  section("Gains (10, 0.1) and (0.1, 10), with d = 2");
  const Tensor q = ch::rms_norm(numbers({1, 0}), numbers({10, 0.1}), 0);
  const Tensor k = ch::rms_norm(numbers({0, 1}), numbers({0.1, 10}), 0);
  show("no turn", logit_of(q, k));
  show("a quarter turn", logit_of(ch::rope(q, {numbers({0}), numbers({1})}), k));
}

// The least entropy of logits within ±bound: some number of winners at +bound, the rest at −bound.
double entropy_floor(double bound, int keys) {
  double least = HUGE_VAL;
  for (int winners = 1; winners <= keys; ++winners) {
    const double r = std::exp(-2 * bound) * (keys - winners) / winners;
    least = std::min(least, std::log(winners) + std::log1p(r) + 2 * bound * r / (1 + r));
  }
  return least;
}

void compare_the_forms() {
  section("Every form, with W_q and W_k a hundred times too large");
  fmt::print("form                max logit   bound\n");
  bool within_bounds = true;
  for (size_t index = 0; index < ch::qk_norm_names.size(); ++index) {
    const ch::NoGrad only_looking;
    const ch::GPT model(small_gpt(static_cast<ch::QKNormForm>(index)));
    for (const auto& [name, weight] : model.weights()) {
      if (name.ends_with(".q") || name.ends_with(".k")) weight *= 100;
    }
    ch::Pass pass{.statistics = true};
    model.forward(ch::randint(256, {4, 64}, ch::RandomKey(0)), pass);
    const double largest = ch::amax(pass.metric("max_logit")).item();
    const Tensor bounds = model.logit_bound();
    const double bound = bounds.defined() ? ch::amax(bounds).item() : HUGE_VAL;
    fmt::print("{:<19} {:9.1f} {:>7.3g}\n", ch::qk_norm_names[index], largest, bound);
    within_bounds &= largest <= bound;
  }
  claim("no form passes its bound", within_bounds);
}

int main() {
  work_one_logit();
  rotate_between_the_gains();

  section("The least entropy at unit gain, with 4096 keys");
  for (const int d : {16, 64, 128}) {
    fmt::print("d = {:3}: {:.3g} nats\n", d, entropy_floor(std::sqrt(d), 4096));
  }

  compare_the_forms();

  section("Lesson 11's rate again");
  const Training broken = train_and_watch(ch::QKNormForm::none, 0.1);
  const Training mended = train_and_watch(ch::QKNormForm::rms, 0.1);
  claim("with QK-Norm the loss is under two thirds as high", mended.loss < broken.loss * 2 / 3);
  claim("the largest logit is over 20 times smaller", mended.max_logit < broken.max_logit / 20);
  claim("it has passed the root of d, 4, and not the bound",
        4 < mended.max_logit && mended.max_logit <= mended.bound);
  return exit_status();
}
