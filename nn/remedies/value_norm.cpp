// Gemma 3n normalises each head's values too, with no gain. A head's output is a weighted mean of
// them, so its RMS is then at most 1, however large W_v grows.
#include "nn/ops.hpp"
#include "nn/remedies/built_in.hpp"

namespace clearhead {

Stabiliser value_norm(double eps) {
  Stabiliser stabiliser;
  stabiliser.on_values = [eps](const Tensor& v, const Site& /*site*/) {
    return rms_norm(v, {}, eps);
  };
  return stabiliser;
}

Plugin built_in::value_norm() {
  return {.flags = {{.name = "value-norm",
                     .help = "Apply RMSNorm with no gain to each head's values, as Gemma 3n does",
                     .is_switch = true}},
          .make_for_stack = [](const Stack& model, const FlagValues& /*flags*/) {
            return clearhead::value_norm(model.attentions()[0].module.options().eps);
          }};
}

}  // namespace clearhead
