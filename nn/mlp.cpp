#include "nn/mlp.hpp"

#include "autograd/anomaly.hpp"
#include "nn/hooks.hpp"
#include "nn/ops.hpp"

namespace clearhead {
namespace {

Tensor activate(Activation activation, const Tensor& x) {
  switch (activation) {
    case Activation::gelu: return gelu(x);
    case Activation::gelu_tanh: return gelu_tanh(x);
    case Activation::swiglu: break;
  }
  return swiglu(x);
}

}  // namespace

MLP::MLP(const GPTConfig& config, RandomKey key) : activation_(config.activation) {
  std::vector<RowSlice> up = {{"up", config.mlp}};
  if (activation_ == Activation::swiglu) up.insert(up.begin(), {"gate", config.mlp});
  up_ = add_matrix(up, config.width, GPTConfig::weight_deviation, key);
  up_bias_ = add_bias(up, config.mlp_bias);
  down_ = add_matrix({{"down", config.width}}, config.mlp, config.residual_deviation(), key);
  down_bias_ = add_bias({{"down", config.width}}, config.mlp_bias);
}

Tensor MLP::forward(const Tensor& x, const AttentionCall& call) const {
  const ModuleScope named("mlp");
  const hooks::Weights weight = {*this, "mlp", call};
  return linear(activate(activation_, linear(x, weight(up_), up_bias_)), weight(down_), down_bias_);
}

Tensor MLP::forward(const Tensor& x) const {
  Pass pass;
  return forward(x, {.site = {pass}});
}

}  // namespace clearhead
