// A softmax's weights add up to 1, so a head with nothing to say must still look somewhere, and it
// learns to park its weight on the first token. With a gate it can fall silent (arXiv 2505.06708).
#include "nn/ops.hpp"
#include "nn/remedies/built_in.hpp"

namespace clearhead {

Stabiliser attention_gate(const GPT& model, bool for_each_channel) {
  const GPTConfig& config = model.config();
  const int64_t channels =
      config.attention == AttentionKind::mla ? config.value_size : config.head_size;
  const int64_t gates = for_each_channel ? channels : 1;
  Stabiliser stabiliser;
  Tensors matrices;
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    matrices.push_back(stabiliser.add_matrix({{std::to_string(layer), config.heads * gates}},
                                             config.width, GPTConfig::weight_deviation,
                                             RandomKey(model.seed()).fork("gate")));
  }
  stabiliser.on_attended = [matrices, gates](const Tensor& attended, const Tensor& input,
                                             const Site& site) {
    const Shape by_head = {input.size(0), input.size(1), attended.size(1), gates};
    const Tensor gate =
        sigmoid(transpose(reshape(linear(input, matrices[site.layer]), by_head), 1, 2));
    if (site.pass.statistics)
      site.report("gate", mean(detach(gate).to(arithmetic_dtype(gate.dtype())), {0, 2, 3}));
    return attended * gate;
  };
  return stabiliser;
}

Plugin built_in::gate() {
  return {.flags = {{.name = "gate",
                     .help = "multiply attention's output by sigmoid(W x)",
                     .choices = {"none", "head", "channel"}}},
          .make = [](const GPT& model, const FlagValues& flags) {
            return attention_gate(model, flags.at("gate") == 2);
          }};
}

}  // namespace clearhead
