// No remedy, but Wortsman et al.'s test of the cause: large logits are forced on a model that has
// none.
#include <cmath>

#include "nn/ops.hpp"
#include "nn/remedies/built_in.hpp"

namespace clearhead {

Stabiliser scaled_queries_and_keys(double kappa) {
  require(kappa > 0, "qk-scale needs a positive factor, not {}", kappa);
  Stabiliser stabiliser;
  stabiliser.keeps_logit_bound = true;
  stabiliser.logit_bound_factor = kappa;
  stabiliser.on_queries_and_keys = [root = std::sqrt(kappa)](Tensor& q, Tensor& k,
                                                             const Site& /*site*/) {
    q = q * root;
    k = k * root;
  };
  return stabiliser;
}

Plugin built_in::qk_scale() {
  return {
      .flags = {{"qk-scale",
                 "Multiply the logits by this factor, to test large logits with --qk-norm "
                 "rms-fixed; 0 turns it off",
                 2}},
      .make_for_stack = [](const Stack& model, const FlagValues& flags) {
        require(
            model.attentions()[0].module.options().qk_norm != QKNormForm::none,
            "qk-scale sets the size of normalised queries and keys; use it with qk-norm rms-fixed");
        return scaled_queries_and_keys(flags.at("qk-scale"));
      }};
}

}  // namespace clearhead
