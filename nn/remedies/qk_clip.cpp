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

Stabiliser qk_clip(const Stack& model, double threshold) {
  require(threshold > 0, "qk-clip needs a positive threshold, not {}", threshold);
  for (const Stack::Attention& attention : model.attentions()) {
    const QKNormForm form = attention.module.options().qk_norm;
    const double cap = attention.options.softcap;
    require(
        form == QKNormForm::none,
        "qk-clip shrinks W_q and W_k, which the qk-norm {} would undo; use it with qk-norm none",
        name_of(form));
    require(cap == 0 || threshold < cap,
            "qk-clip at {} would never act: the softcap keeps every logit under {}", threshold,
            cap);
  }
  Stabiliser stabiliser;
  stabiliser.around_update = [threshold](const UpdateContext& context, const auto& step) {
    step();
    const Tensor largest = context.pass.metric("max_logit");
    const Tensor clipped = logical_and(largest > threshold, context.proceed);
    const Tensor gamma = where(clipped, threshold / largest, 1);
    // The pass may also hold other stacks' rows.
    const std::vector<std::string>& names = context.pass.metrics.at("max_logit").names;
    int64_t row =
        std::find(names.begin(), names.end(), context.stack.attentions()[0].name) - names.begin();
    for (const Stack::Attention& attention : context.stack.attentions())
      shrink_heads(attention.module.logit_paths(), select(gamma, 0, row++));
    context.pass.report("clipped_heads", sum(clipped));
  };
  return stabiliser;
}

Plugin built_in::qk_clip() {
  return {.flags = {{"qk-clip",
                     "QK-Clip: shrink the weights of a head whose largest logit passes this; 0 "
                     "turns it off"}},
          .make_for_stack = [](const Stack& model, const FlagValues& flags) {
            return clearhead::qk_clip(model, flags.at("qk-clip"));
          }};
}

}  // namespace clearhead
