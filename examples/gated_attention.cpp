// A gate on attention's output (Qiu et al., arXiv 2505.06708), with no edit to the library:
//
//   ./run --with examples/gated_attention.cpp train --output-gate head --out runs/gated
//   ./run --with examples/gated_attention.cpp gradcheck output-gate
//
// A softmax's weights add up to 1, so a head with nothing to say must still look somewhere, and it
// learns to park its weight on the first token. Multiplied by sigmoid(W x), it can fall silent.
#include <clearhead/clearhead.hpp>

namespace ch = clearhead;

ch::Stabiliser output_gate(const ch::GPT& model, const ch::FlagValues& flags) {
  const ch::GPTConfig& config = model.config();
  const int64_t gates_per_head = flags.at("output-gate") == 1 ? 1 : config.head_size;

  ch::Stabiliser stabiliser;
  ch::Tensors matrices;
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    matrices.push_back(stabiliser.add_matrix(
        {{std::to_string(layer), config.heads * gates_per_head}}, config.width,
        ch::GPTConfig::weight_deviation, ch::RandomKey(0).fork("gate")));
  }
  stabiliser.on_attended = [=](const ch::Tensor& attended, const ch::Tensor& input,
                               const ch::Site& site) {
    const ch::Shape by_head = {input.size(0), input.size(1), attended.size(1), gates_per_head};
    const ch::Tensor gate = ch::sigmoid(
        ch::transpose(ch::reshape(ch::linear(input, matrices[site.layer]), by_head), 1, 2));
    site.report("gate", ch::mean(gate, {0, 2, 3}));  // [layer][head] in metrics.jsonl
    return attended * gate;
  };
  return stabiliser;
}

int main(int argc, char** argv) {
  const ch::Plugin plugin = {.flags = {{.name = "output-gate",
                                        .help = "Gate each head, or each channel",
                                        .choices = {"none", "head", "channel"}}},
                             .make = output_gate};
  return ch::command_main(argc, argv, {plugin});
}
