// The largest logit that a GPT's gains allow, which a pass with statistics reports.
#include <cmath>

#include "autograd/record.hpp"
#include "nn/gpt.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"
#include "tensor/profile.hpp"

namespace clearhead {

Tensor GPT::logit_bound() const {
  const NoGrad only_measuring;
  const ProfiledAs one_op("logit bound");
  bool holds = true;
  double factor = std::pow(std::max(config_.rope_scaling.lengthening, 1.0), 2);
  for (const Stabiliser& stabiliser : stabilisers()) {
    holds &= stabiliser.keeps_logit_bound ||
             !(stabiliser.on_queries_and_keys || stabiliser.on_logits || stabiliser.on_options);
    factor *= stabiliser.logit_bound_factor;
  }
  const Shape shape = {config_.layers, config_.heads};
  const auto cap = [&] { return full(shape, config_.softcap, dtype(), device()); };
  Tensors bounds;
  for (const Block& block : blocks()) bounds.push_back(block.attention().logit_bound());
  if (!holds || !bounds[0].defined()) return config_.softcap > 0 ? cap() : Tensor();
  const Tensor bound = factor == 1 ? stack(bounds) : stack(bounds) * factor;
  return config_.softcap > 0 ? cap() * tanh(bound / config_.softcap) : bound;
}

void GPT::report_logit_bound(Pass& pass) const {
  if (const Tensor bound = logit_bound(); bound.defined())
    pass.report("logit_bound", bound, Combine::max);
}

}  // namespace clearhead
