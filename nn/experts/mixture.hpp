// DeepSeek-V3's mixture of experts. Each token's output is that of the shared experts, plus that of
// a few others, weighted by their scores, sigmoid(W x).
//
// It is computed densely: every expert runs on every token, and those that were not chosen get a
// weight of 0. The result is exact, but it costs as much as if all were chosen. The bias that
// balances the experts' load is loaded and saved, and training leaves it alone.
// Not part of the public header.
#pragma once

#include "nn/mlp.hpp"

namespace clearhead {

class Mixture : public FeedForward {
 public:
  Mixture(const GPTConfig& config, RandomKey key);
  Tensor forward(const Tensor& x, const AttentionCall& call) const override;

 private:
  Tensor is_chosen(const Tensor& scores) const;

  ExpertsConfig config_;
  Tensor router_, choice_bias_;
  std::vector<MLP> experts_;
  std::optional<MLP> shared_;
};

}  // namespace clearhead
