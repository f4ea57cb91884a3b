// A softmax's weights add up to 1, so a head with nothing to say must still look somewhere, and it
// learns to park its weight on the first token. With a gate it can fall silent (arXiv 2505.06708).
#include "nn/ops.hpp"
#include "nn/remedies/built_in.hpp"

namespace clearhead {

Stabiliser attention_gate(const Stack& model, bool for_each_channel) {
  Stabiliser stabiliser;
  Tensors matrices;
  for (const Stack::Attention& attention : model.attentions()) {
    const AttentionLayerOptions& layer = attention.module.options();
    const int64_t channels =
        layer.kind == AttentionKind::mla ? layer.latent.value_size : layer.head_size;
    matrices.push_back(stabiliser.add_matrix(
        {{std::to_string(matrices.size()), layer.heads * (for_each_channel ? channels : 1)}},
        layer.width, usual_deviation, RandomKey(model.seed()).fork("gate")));
  }
  stabiliser.on_attended = [matrices](const Tensor& attended, const Tensor& input,
                                      const Site& site) {
    const Shape by_head = {input.size(0), input.size(1), attended.size(1), -1};
    const Tensor gate =
        sigmoid(transpose(reshape(linear(input, matrices[site.layer]), by_head), 1, 2));
    if (site.pass.statistics)
      site.report("gate",
                  mean_over_queries(mean(detach(gate).to(arithmetic_dtype(gate.dtype())), {3}),
                                    site.pass.real_tokens));
    return attended * gate;
  };
  return stabiliser;
}

Plugin built_in::gate() {
  return {
      .flags =
          {{.name = "gate",
            .help =
                "Multiply attention's output by sigmoid(W x), for each head or for each channel",
            .choices = {"none", "head", "channel"}}},
      .make_for_stack = [](const Stack& model, const FlagValues& flags) {
        return attention_gate(model, flags.at("gate") == 2);
      }};
}

}  // namespace clearhead
