#include "nn/optim/sgd.hpp"

#include "autograd/ops.hpp"

namespace clearhead {

SGD::SGD(const Parameters& parameters, const SGDOptions& options)
    : Optimizer(parameters, options.rate), options_(options) {
  require(options.momentum >= 0 && options.weight_decay >= 0,
          "SGD: the momentum and the weight decay cannot be negative");
  if (options.momentum > 0) velocity_ = add_state("velocity", 0, weights_.numel());
}

void SGD::update(const Tensor& proceed) {
  const Tensor all_directions = clone(gradients_);
  slice(all_directions, 0, 0, decayed_end_) +=
      options_.weight_decay * slice(weights_, 0, 0, decayed_end_);
  for (const Span& span : spans(0, weights_.numel(), proceed)) {
    Tensor direction = span.of(all_directions);
    if (velocity_.defined()) {
      const Tensor velocity = span.of(velocity_);
      assign(velocity, where(span.proceed, options_.momentum * velocity + direction, velocity));
      direction = velocity;
    }
    span.of(weights_) -= where(span.proceed, span.rate.to(weights_.dtype()) * direction, 0);
  }
}

Optimizer::Maker SGD::maker() const {
  if (typeid(*this) != typeid(SGD)) return {};  // a user's own, which this could not make
  return
      [this](const Parameters& parameters) { return std::make_unique<SGD>(parameters, options_); };
}

}  // namespace clearhead
