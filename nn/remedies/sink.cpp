// A_j = e^(S_j) / (e^b + Σ e^S): the weights may add up to less than 1, so a head can attend to
// nothing. gpt-oss learns b, and "softmax1" fixes it at 0.
#include "nn/ops.hpp"
#include "nn/remedies/built_in.hpp"
#include "tensor/create.hpp"

namespace clearhead {

Stabiliser attention_sinks(const Stack& model, bool learned) {
  const Tensor start = zeros(model.heads_shape());
  Stabiliser stabiliser;
  const Tensor logits = learned ? stabiliser.add_parameter("logits", start, Role::gain)
                                : stabiliser.add_buffer("zeros", start);
  stabiliser.keeps_logit_bound = true;  // a sink is not among the logits that are measured
  stabiliser.on_options = [logits](AttentionOptions& options, const Site& site) {
    options.sinks = select(logits, 0, site.layer);
  };
  return stabiliser;
}

Plugin built_in::sink() {
  return {.flags = {{.name = "sink",
                     .help = "Give each head one more logit, whose value vector is zero",
                     .choices = {"none", "learned", "zero"}}},
          .make_for_stack = [](const Stack& model, const FlagValues& flags) {
            return attention_sinks(model, flags.at("sink") == 1);
          }};
}

}  // namespace clearhead
