#include "nn/layers.hpp"

#include <cmath>

#include "autograd/anomaly.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {

Linear::Linear(int64_t inputs, int64_t outputs, bool has_bias, RandomKey key) {
  require(inputs > 0 && outputs > 0, "Linear: needs positive sizes, not {} and {}", inputs,
          outputs);
  const auto add_uniform = [&](const std::string& name, const Shape& shape) {
    const double limit = 1 / std::sqrt(static_cast<double>(inputs));
    return add_parameter(name, (2 * rand(shape, DType::f32, key.fork(name)) - 1) * limit);
  };
  weight = add_uniform("weight", {outputs, inputs});
  if (has_bias) bias = add_uniform("bias", {outputs});
  watch_member("weight", &Linear::weight);
  watch_member("bias", &Linear::bias);
}

Tensor Linear::forward(const Tensor& x) const { return linear(x, weight, bias); }

Embedding::Embedding(int64_t vocabulary, int64_t width, double deviation, RandomKey key)
    : table(add_matrix({{"table", vocabulary}}, width, deviation, key, Role::embedding)) {
  watch_member("table", &Embedding::table);
}

Tensor Embedding::forward(const Tensor& ids) const {
  const ModuleScope named("embedding");
  return embedding(table, ids);
}

Norm::Norm(int64_t width, double eps, bool centred)
    : gain(add_parameter("gain", ones({width}))),
      bias(centred ? add_parameter("bias", zeros({width})) : Tensor()),
      eps_(eps) {
  watch_member("gain", &Norm::gain);
  watch_member("bias", &Norm::bias);
}

Norm::Norm(const GPTConfig& config) : Norm(config.width, config.eps, config.layer_norm) {}

Tensor Norm::forward(const Tensor& x, std::optional<DType> result) const {
  if (bias.defined()) return layer_norm(x, gain, bias, eps_).to(result.value_or(x.dtype()));
  return rms_norm(x, gain, eps_, result);
}

}  // namespace clearhead
