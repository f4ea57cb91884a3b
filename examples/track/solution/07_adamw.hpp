// Stage 7: AdamW, training a bigram model
#pragma once

#include "06_loss.hpp"

namespace mine {

struct AdamW {
  std::vector<Tensor> weights;
  double beta1 = 0.9, beta2 = 0.95, eps = 1e-8, decay = 0;
  int steps = 0;
  std::vector<Array> m = {}, v = {};  // for each weight: running means of g and of g²
};

// w ← w · (1 − rate · decay) − rate · m̂ / (√v̂ + eps), for each weight, from its grad. The hats are
// the bias correction. Only matrices decay.
void step(AdamW& adam, double rate) {
  ++adam.steps;
  for (size_t i = 0; i < adam.weights.size(); ++i) {
    Array& w = adam.weights[i]->value;
    const Array& g = adam.weights[i]->grad;
    if (adam.steps == 1) {
      adam.m.push_back(filled(w.shape, 0));
      adam.v.push_back(filled(w.shape, 0));
    }
    adam.m[i] = adam.m[i] * adam.beta1 + g * (1 - adam.beta1);
    adam.v[i] = adam.v[i] * adam.beta2 + g * g * (1 - adam.beta2);
    const Array m_hat = adam.m[i] * (1 / (1 - std::pow(adam.beta1, adam.steps)));
    const Array v_hat = adam.v[i] * (1 / (1 - std::pow(adam.beta2, adam.steps)));
    const Array update =
        zip(m_hat, v_hat, [&](double m, double v) { return m / (std::sqrt(v) + adam.eps); });
    w = w * (w.rank() > 1 ? 1 - rate * adam.decay : 1) - update * rate;
  }
}

// One step of training. The gradients of the last step must not count in it.
void learn(AdamW& adam, const Tensor& loss, double rate) {
  for (const Tensor& weight : adam.weights) weight->grad = {};
  backward(loss, filled({}, 1));
  step(adam, rate);
}

// Row i of the table is the logits of the token that follows token i.
Tensor bigram_loss(const Tensor& table, const Array& ids, const Array& next_ids) {
  return cross_entropy(embedding(table, ids), next_ids);
}

}  // namespace mine
