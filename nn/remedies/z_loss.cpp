#include "nn/ops.hpp"
#include "nn/remedies/built_in.hpp"

namespace clearhead {

// Cross-entropy is blind to a shift of all the logits, so nothing stops them drifting together.
// This term holds ln Z near 0.
Stabiliser z_loss(double weight) {
  require(weight > 0, "z-loss needs a positive weight, not {}", weight);
  Stabiliser stabiliser;
  stabiliser.on_output = [weight](const Tensor& logits, Pass& pass) {
    const Tensor log_z = logsumexp(logits.to(arithmetic_dtype(logits.dtype())), {-1});
    const Tensor term = weight * mean(log_z * log_z);
    pass.report("z_loss", term);
    pass.add_loss(term);
  };
  return stabiliser;
}

Plugin built_in::z_loss() {
  return {.flags = {{"z-loss", "Add this weight times (ln Z)^2 of the output softmax to the loss"}},
          .make = [](const GPT& /*model*/, const FlagValues& flags) {
            return clearhead::z_loss(flags.at("z-loss"));
          }};
}

}  // namespace clearhead
