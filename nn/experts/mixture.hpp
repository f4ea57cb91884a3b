// DeepSeek-V3's mixture of experts. Each token's output is that of the shared experts, plus that of
// a few others, weighted by their scores, sigmoid(W x).
//
// It is computed densely: every expert runs on every token, and those that were not chosen get a
// weight of 0. The result is exact, but it costs as much as if all were chosen. The bias that
// balances the experts' load is loaded and saved, and training leaves it alone.
#pragma once

#include "../mlp.hpp"

namespace clearhead {

struct ExpertsConfig {
  static constexpr int64_t most = 1024;

  int64_t count = 0;   // 0 for none
  int64_t chosen = 2;  // for each token
  int64_t groups = 1, chosen_groups = 1;
  int64_t size = 0;          // an expert's hidden channels: mlp / 4
  int64_t shared = 1;        // experts that every token has
  int64_t dense_layers = 0;  // the first so many keep their MLP
  bool renormalised = true;
  double scale = 1;

  // Fills in the size from that of a dense MLP, and refuses numbers that do not fit together.
  ExpertsConfig resolved(int64_t dense_size) const;
};

class Mixture : public FeedForward {
 public:
  Mixture(int64_t width, MLPOptions expert, const ExpertsConfig& experts, RandomKey key);
  Tensor forward(const Tensor& x, const AttentionCall& call) const override;

 private:
  Tensor is_chosen(const Tensor& scores) const;

  ExpertsConfig config_;
  Tensor router_, choice_bias_;
  std::vector<MLP> experts_;
  std::optional<MLP> shared_;
};

}  // namespace clearhead
