#include "nn/mlp.hpp"

#include "autograd/anomaly.hpp"
#include "nn/hooks.hpp"
#include "nn/ops.hpp"

namespace clearhead {
namespace {

Tensor activate(Activation activation, const Tensor& x) {
  const auto half = [&](int64_t which) {
    return slice(x, -1, which * x.size(-1) / 2, (which + 1) * x.size(-1) / 2);
  };
  switch (activation) {
    case Activation::gelu: return gelu(x);
    case Activation::gelu_tanh: return gelu_tanh(x);
    case Activation::geglu: return gelu(half(0)) * half(1);
    case Activation::geglu_tanh: return gelu_tanh(half(0)) * half(1);
    case Activation::relu: return relu(x);
    case Activation::swiglu: break;
  }
  return swiglu(x);
}

}  // namespace

MLP::MLP(int64_t width, const MLPOptions& options, RandomKey key, std::string name)
    : name_(std::move(name)), activation_(options.activation) {
  std::vector<RowSlice> up = {{"up", options.hidden}};
  if (activation_ != Activation::gelu && activation_ != Activation::gelu_tanh &&
      activation_ != Activation::relu)
    up.insert(up.begin(), {"gate", options.hidden});
  up_ = add_matrix(up, width, usual_deviation, key);
  up_bias_ = add_bias(up, options.has_bias);
  down_ = add_matrix({{"down", width}}, options.hidden, options.output_deviation, key);
  down_bias_ = add_bias({{"down", width}}, options.has_bias);
}

Tensor MLP::forward(const Tensor& x, const AttentionCall& call) const {
  const ModuleScope named(name_);
  const hooks::Weights weight = {*this, name_.c_str(), call};
  return linear(activate(activation_, linear(x, weight(up_), up_bias_)), weight(down_), down_bias_);
}

Tensor MLP::forward(const Tensor& x) const {
  Pass pass;
  return forward(x, {.site = {pass}});
}

}  // namespace clearhead
