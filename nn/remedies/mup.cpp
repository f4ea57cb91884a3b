// Adam moves every weight by about the rate, so it moves a layer's output by the rate times the
// fan-in. Dividing the rate by that keeps the best rate still as the model widens.
#include "nn/ops.hpp"
#include "nn/remedies/built_in.hpp"

namespace clearhead {

Stabiliser mup(const GPT& model, double base_width) {
  require(base_width > 0, "mup needs a positive width, not {}", base_width);
  const double factor = base_width / static_cast<double>(model.config().width);
  Stabiliser stabiliser;
  stabiliser.rate_factors[Role::hidden] = factor;
  if (model.config().tied_embeddings) return stabiliser;
  // An output table of its own is a linear layer too, though it has an embedding's role.
  stabiliser.around_step = [factor](const StepContext& context, const auto& step) {
    const Tensor table = context.model.weights().at("output"), before = clone(table);
    step();
    assign(table, before + factor * (table - before));
  };
  return stabiliser;
}

Plugin built_in::mup() {
  return {.flags = {{"mup",
                     "Multiply the linear layers' learning rate by this base width over the "
                     "model's width; 0 turns it off"}},
          .make = [](const GPT& model, const FlagValues& flags) {
            return clearhead::mup(model, flags.at("mup"));
          }};
}

}  // namespace clearhead
