#include "nn/layers.hpp"

#include <cmath>

#include "autograd/anomaly.hpp"
#include "nn/ops/fused.hpp"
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

Tensor whole_gain(const Tensor& stored, bool from_zero) {
  return from_zero && stored.defined() ? 1 + stored.to(arithmetic_dtype(stored.dtype())) : stored;
}

Norm::Norm(int64_t width, const NormOptions& options)
    : gain(add_parameter("gain", full({width}, options.gain_from_zero ? 0 : 1))),
      bias(options.has_bias ? add_parameter("bias", zeros({width})) : Tensor()),
      options_(options) {
  watch_member("gain", &Norm::gain);
  watch_member("bias", &Norm::bias);
}

Tensor Norm::forward(const Tensor& x, std::optional<DType> result) const {
  const Tensor whole = whole_gain(gain, options_.gain_from_zero);
  if (options_.centred || bias.defined())
    return layer_norm_in(result.value_or(x.dtype()), x, whole, bias, options_.eps);
  return rms_norm(x, whole, options_.eps, result);
}

}  // namespace clearhead
