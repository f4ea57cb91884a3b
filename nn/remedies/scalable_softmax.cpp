// The more keys a row has, the flatter its softmax. With the logits times s · ln n, a key that
// leads by more than 1 / s keeps its weight however many there are (arXiv 2501.19399).
#include "nn/ops.hpp"
#include "nn/remedies/built_in.hpp"
#include "tensor/create.hpp"

namespace clearhead {

Stabiliser scalable_softmax(const Stack& model) {
  std::vector<AttentionOptions> layers;
  for (const Stack::Attention& attention : model.attentions()) layers.push_back(attention.options);
  Stabiliser stabiliser;
  const Tensor s = stabiliser.add_parameter("gain", ones(model.heads_shape()), Role::gain);
  // A row's factor folds into its query, so the tiled kernel needs no change.
  stabiliser.on_queries_and_keys = [s, layers](Tensor& q, Tensor& k, const Site& site) {
    const AttentionOptions& layer = layers[site.layer];
    const int64_t earlier = site.pass.first_position() + k.size(2) - q.size(2);
    Tensor n = layer.causal ? arange(q.size(2), DType::f64, q.device()) + (earlier + 1)
                            : full({1}, static_cast<double>(k.size(2)), DType::f64, q.device());
    if (layer.window > 0) n = minimum(n, layer.window);
    n = unsqueeze(n, 1);
    if (!layer.causal && site.mask.defined() && !is_floating(site.mask.dtype())) {
      // Padding is not among a row's keys.
      const Tensor visible = expand(site.mask, q.shape().with(3, k.size(2)));
      n = maximum(sum(visible, {3}, keep_dims), 1).to(DType::f64);
    }
    q = q *
        (reshape(select(s, 0, site.layer), {-1, 1, 1}) * log(n).to(arithmetic_dtype(q.dtype())));
  };
  return stabiliser;
}

Plugin built_in::scalable_softmax() {
  return {
      .flags = {{.name = "scalable-softmax",
                 .help =
                     "Multiply each row's logits by s ln(number of keys), where each head learns s",
                 .is_switch = true}},
      .make_for_stack = [](const Stack& model, const FlagValues& /*flags*/) {
        return clearhead::scalable_softmax(model);
      }};
}

}  // namespace clearhead
