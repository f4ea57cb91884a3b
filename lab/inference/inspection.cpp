#include "lab/inference/inspection.hpp"

#include "autograd/engine.hpp"
#include "lab/inference/generate.hpp"
#include "lab/support/host_memory.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {

Inspection inspect_model(const GPT& model, const std::vector<int64_t>& ids, bool with_gradients) {
  const GPTConfig& config = model.config();
  const int64_t length = std::ssize(ids);
  require(length > (with_gradients ? 1 : 0), "the text needs at least {}",
          with_gradients ? "two tokens to have a gradient" : "one token");
  require(length <= config.longest_text() || !config.learned_positions,
          "the text has {} tokens, and the model reads at most {}", length, config.longest_text());
  require_known_tokens(model, ids);
  require_host_memory(4.0 * static_cast<double>(length) * static_cast<double>(config.vocabulary),
                      "a text this long");

  const GradMode mode(with_gradients);
  const Tensor tokens = index_tensor(ids, {length}, model.device());
  Pass pass{.statistics = true, .probes = true};
  const Tensor logits = squeeze(model.forward(unsqueeze(tokens, 0), pass), 0);
  const Tensor loss = cross_entropy(slice(logits, 0, 0, -1), slice(tokens, 0, 1, length));
  if (with_gradients) backward(loss);
  const auto brought = [](const Tensor& x) {
    return detach(x).to(Device::cpu).to(arithmetic_dtype(x.dtype()));
  };
  return {brought(logits), brought(loss), brought(pass.metric("max_logit")),
          brought(pass.metric("entropy")), brought(pass.metric("first_token_weight"))};
}

}  // namespace clearhead
