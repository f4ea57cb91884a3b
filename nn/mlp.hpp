// What a block does to each token by itself: widen it, bend it, and narrow it again.
#pragma once

#include "attention/self_attention.hpp"

namespace clearhead {

class FeedForward : public Module {
 public:
  virtual Tensor forward(const Tensor& x, const AttentionCall& call) const = 0;
};

class MLP : public FeedForward {
 public:
  MLP(const GPTConfig& config, RandomKey key, std::string name = "mlp");  // within its block
  Tensor forward(const Tensor& x) const;
  Tensor forward(const Tensor& x, const AttentionCall& call) const override;

 private:
  std::string name_;
  Activation activation_;
  Tensor up_, up_bias_, down_, down_bias_;  // with a gate, `up_` has the gate's rows too
};

// An MLP, unless the config has experts.
std::unique_ptr<FeedForward> make_feed_forward(const GPTConfig& config, RandomKey key);

}  // namespace clearhead
