#include <algorithm>

#include "nn/ops.hpp"
#include "nn/remedies/built_in.hpp"

namespace clearhead {
namespace {

// Scales each head's logits by its γ. On each path the head's own matrices take equal shares, √γ
// each if there are two. A shared matrix takes none, or it would shrink the other heads too.
void shrink_heads(const std::vector<LogitPath>& paths, const Tensor& gamma) {
  for (const LogitPath& path : paths) {
    const auto own = std::count_if(path.begin(), path.end(), std::mem_fn(&LogitFactor::per_head));
    const Tensor share = reshape(pow(gamma, 1 / static_cast<double>(own)), {-1, 1, 1});
    for (const LogitFactor& factor : path) {
      if (factor.per_head) factor.weight *= share;
    }
  }
}

}  // namespace

Stabiliser qk_clip(const GPT& model, double threshold) {
  const GPTConfig& config = model.config();
  require(threshold > 0, "qk-clip needs a positive threshold, not {}", threshold);
  require(config.qk_norm == QKNormForm::none,
          "qk-clip shrinks W_q and W_k, which the qk-norm {} would undo; use it with qk-norm none",
          name_of(config.qk_norm));
  require(config.softcap == 0 || threshold < config.softcap,
          "qk-clip at {} would never act: the softcap keeps every logit under {}", threshold,
          config.softcap);
  Stabiliser stabiliser;
  stabiliser.around_step = [threshold](const StepContext& context, const auto& step) {
    step();
    const Tensor largest = context.pass.metric("max_logit");
    const Tensor clipped = logical_and(largest > threshold, context.proceed);
    const Tensor gamma = where(clipped, threshold / largest, 1);
    int64_t layer = 0;
    for (const Block& block : context.model.blocks()) {
      shrink_heads(block.attention().logit_paths(), select(gamma, 0, layer++));
    }
    context.pass.report("clipped_heads", sum(clipped));
  };
  return stabiliser;
}

Plugin built_in::qk_clip() {
  return {.flags = {{"qk-clip", "shrink a head whose largest logit passes this; 0 for off"}},
          .make = [](const GPT& model, const FlagValues& flags) {
            return clearhead::qk_clip(model, flags.at("qk-clip"));
          }};
}

}  // namespace clearhead
