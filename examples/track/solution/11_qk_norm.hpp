// Stage 11: QK-Norm, which saves it
#pragma once

#include "10_gpt.hpp"

namespace mine {

// Gives each block two more weights, "attention.qk_norm.q_gain" and "…k_gain", of ones [head_size],
// and sets gpt.normalise to use them.
void add_qk_norm(GPT& gpt, int head_size) {
  for (int layer = 0; layer < gpt.layers; ++layer) {
    for (const char* gain : {"q_gain", "k_gain"})
      gpt.weights["blocks." + std::to_string(layer) + ".attention.qk_norm." + gain] =
          leaf(filled({head_size}, 1));
  }
  gpt.normalise = [weights = gpt.weights](const Tensor& u, const std::string& name) {
    return rms_norm(u, weights.at(name));
  };
}

// The largest logit that these gains allow, whatever the input.
double logit_bound(const Array& q_gain, const Array& k_gain) {
  // A vector of RMS 1 has length √d, and a gain stretches it by its largest entry at most.
  const auto stretch = [](const Array& gain) {
    return numbers_of(row_max(map(gain, [](double g) { return std::abs(g); })))[0];
  };
  return std::sqrt(q_gain.size(0)) * stretch(q_gain) * stretch(k_gain);
}

}  // namespace mine
