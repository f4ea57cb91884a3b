// What a block does to each token by itself: widen it, bend it, and narrow it again.
#pragma once

#include "attention/self_attention.hpp"

namespace clearhead {

enum class Activation : std::uint8_t { swiglu, gelu, gelu_tanh, geglu, geglu_tanh, relu };
inline constexpr std::array activation_names = {"swiglu", "gelu",       "gelu-tanh",
                                                "geglu",  "geglu-tanh", "relu"};

struct MLPOptions {
  int64_t hidden = 352;
  Activation activation = Activation::swiglu;
  bool has_bias = false;
  double output_deviation = usual_deviation;  // of the second matrix's first weights
};

class FeedForward : public Module {
 public:
  virtual Tensor forward(const Tensor& x, const AttentionCall& call) const = 0;
};

class MLP : public FeedForward {
 public:
  // `name` is its place in its block, under which stabilisers see its weights.
  MLP(int64_t width, const MLPOptions& options, RandomKey key = next_key(),
      std::string name = "mlp");
  Tensor forward(const Tensor& x) const;
  Tensor forward(const Tensor& x, const AttentionCall& call) const override;

 private:
  std::string name_;
  Activation activation_;
  Tensor up_, up_bias_, down_, down_bias_;  // with a gate, `up_` has the gate's rows too
};

}  // namespace clearhead
