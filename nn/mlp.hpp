// What a block does to each token by itself: widen it, bend it, and narrow it again.
#pragma once

#include "attention/self_attention.hpp"

namespace clearhead {

class MLP : public Module {
 public:
  MLP(const GPTConfig& config, RandomKey key);
  Tensor forward(const Tensor& x) const;
  Tensor forward(const Tensor& x, const AttentionCall& call) const;  // with its stabilisers

 private:
  Activation activation_;
  Tensor up_, up_bias_, down_, down_bias_;  // for SwiGLU, `up_` has the gate's rows too
};

}  // namespace clearhead
