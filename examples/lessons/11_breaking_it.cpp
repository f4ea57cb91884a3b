// Breaking it: logit drift and entropy collapse
#include <clearhead/clearhead.hpp>

#include "examples/lessons/training.hpp"

double entropy_of(const Tensor& logits) {
  return -ch::sum(ch::softmax(logits) * ch::log_softmax(logits)).item();
}

// One query and three keys. Multiplying both W_q and W_k by c multiplies q and k by c.
void grow_the_weights() {
  section("Both weights times c");
  fmt::print("c  max logit  largest weight  entropy  gradient at the logits\n");
  for (const double c : {1, 2, 3, 4}) {
    const Tensor q = numbers({1}) * c, k = numbers({0, 1, 2}) * c;
    const Tensor logits = (q * k).set_requires_grad();
    const Tensor weights = ch::softmax(logits);
    const Tensor gradient = ch::grad(weights, {logits}, {.cotangent = numbers({0, 1, 0})})[0];
    fmt::print("{} {:10} {:15.4f} {:8.4f} {:23.1e}\n", c, ch::amax(logits).item(),
               ch::amax(weights).item(), entropy_of(logits), ch::l2_norm(gradient).item());
  }
}

// A head whose one job is to prefer the second of two keys: its logits are 0 and w_q · w_k.
template <class Optimizer>
double logit_after(int steps) {
  const Tensor w_q = numbers({1}).set_requires_grad(), w_k = numbers({1}).set_requires_grad();
  Optimizer optimizer({w_q, w_k}, {.rate = 0.1});
  for (int step = 0; step < steps; ++step) {
    optimizer.zero_grad();
    ch::backward(-ch::select(ch::log_softmax(w_q * w_k * numbers({0, 1})), 0, 1));
    optimizer.step();
  }
  return (w_q * w_k).item();
}

int main() {
  grow_the_weights();

  section("The logit of a head that is already right");
  fmt::print("steps    SGD  AdamW\n");
  for (const int steps : {0, 10, 100, 1000}) {
    fmt::print("{:5} {:6.1f} {:6.1f}\n", steps, logit_after<ch::SGD>(steps),
               logit_after<ch::AdamW>(steps));
  }

  section("A GPT at a sensible rate");
  const Training calm = train_and_watch(ch::QKNormForm::none, 0.01);

  section("The same GPT at a rate that is far too high");
  const Training wild = train_and_watch(ch::QKNormForm::none, 0.1);
  claim("the largest logit is over 20 times the calm run's", wild.max_logit > 20 * calm.max_logit);
  claim("the entropy is under a quarter of the calm run's", wild.entropy < calm.entropy / 4);
  claim("the loss is higher, and still finite", calm.loss < wild.loss && std::isfinite(wild.loss));
  return exit_status();
}
