// The more keys a row has, the flatter its softmax. With the logits times s · ln n, a key that
// leads by more than 1 / s keeps its weight however many there are (arXiv 2501.19399).
#include "nn/ops.hpp"
#include "nn/remedies/built_in.hpp"
#include "tensor/create.hpp"

namespace clearhead {

Stabiliser scalable_softmax(const GPT& model) {
  const GPTConfig& config = model.config();
  Stabiliser stabiliser;
  const Tensor s =
      stabiliser.add_parameter("gain", ones({config.layers, config.heads}), Role::gain);
  // A row's factor folds into its query, so the tiled kernel needs no change.
  stabiliser.on_queries_and_keys = [s, config](Tensor& q, Tensor& /*k*/, const Site& site) {
    Tensor n = arange(q.size(2), DType::f64, q.device()) + (site.pass.first_position() + 1);
    if (const int64_t window = config.of_layer(site.layer).window; window > 0)
      n = minimum(n, window);
    q = q * (reshape(select(s, 0, site.layer), {-1, 1, 1}) *
             unsqueeze(log(n), 1).to(arithmetic_dtype(q.dtype())));
  };
  return stabiliser;
}

Plugin built_in::scalable_softmax() {
  return {.flags = {{.name = "scalable-softmax",
                     .help = "multiply a row's logits by s ln(keys)",
                     .is_switch = true}},
          .make = [](const GPT& model, const FlagValues& /*flags*/) {
            return clearhead::scalable_softmax(model);
          }};
}

}  // namespace clearhead
