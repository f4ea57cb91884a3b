#include "nn/hooks.hpp"

#include "nn/ops.hpp"

namespace clearhead {
namespace {

// Passes a value through one stabiliser's hook after another. It keeps its shape and its dtype.
template <class Hook, class... Context>
Tensor through(Hook Stabiliser::*hook, const char* what, Tensor value, const AttentionCall& call,
               const Context&... context) {
  for (const Stabiliser& stabiliser : call.stabilisers) {
    if (!(stabiliser.*hook)) continue;
    const Tensor changed = (stabiliser.*hook)(value, context..., call.site);
    require(changed.shape() == value.shape(), "a stabiliser turned {} from {} into {}", what,
            value.shape(), changed.shape());
    value = changed.to(value.dtype());
  }
  return value;
}

}  // namespace

Tensor hooks::Weights::operator()(const Tensor& matrix) const {
  if (!any(&Stabiliser::on_weight, call)) return matrix;
  const Parameters& all = owner.parameters();
  const auto parameter =
      std::find_if(all.begin(), all.end(), [&](const Parameter& p) { return p.value.is(matrix); });
  Tensors parts;
  int64_t start = 0;
  for (const auto& [name, rows] : parameter->slices) {
    parts.push_back(through(&Stabiliser::on_weight, "a weight",
                            slice(matrix, 0, start, start + rows), call,
                            fmt::format("{}.{}.{}", call.block, owners_name, name)));
    start += rows;
  }
  return cat(parts);
}

void hooks::change_queries_and_keys(Tensor& q, Tensor& k, const AttentionCall& call) {
  for (const Stabiliser& stabiliser : call.stabilisers) {
    if (stabiliser.on_queries_and_keys) stabiliser.on_queries_and_keys(q, k, call.site);
  }
}

Tensor hooks::values(Tensor v, const AttentionCall& call) {
  return through(&Stabiliser::on_values, "the values", std::move(v), call);
}

AttentionOptions hooks::options(AttentionOptions given, const AttentionCall& call) {
  for (const Stabiliser& stabiliser : call.stabilisers) {
    if (stabiliser.on_options) stabiliser.on_options(given, call.site);
  }
  return given;
}

composed::ScoreEdits hooks::score_edits(const AttentionCall& call) {
  const auto edit = [&call](auto hook) -> std::function<Tensor(const Tensor&)> {
    if (!any(hook, call)) return {};
    return [hook, &call](const Tensor& scores) {
      return through(hook, "attention's scores", scores, call);
    };
  };
  return {edit(&Stabiliser::on_logits), edit(&Stabiliser::on_weights)};
}

Tensor hooks::attended(Tensor heads, const Tensor& input, const AttentionCall& call) {
  if (heads.size(2) != input.size(1))  // a hook has kept only one query, which stands for all
    heads = expand(heads, heads.shape().with(2, input.size(1)));
  return through(&Stabiliser::on_attended, "the heads' output", std::move(heads), call, input);
}

Tensor hooks::with_extra_losses(Tensor loss, const Tensor& logits,
                                std::span<const Stabiliser> stabilisers, Pass& pass) {
  for (const Stabiliser& stabiliser : stabilisers) {
    if (stabiliser.on_output) stabiliser.on_output(logits, pass);
  }
  for (const Tensor& term : std::exchange(pass.extra_losses, {})) {
    require(term.numel() == 1, "add_loss: a term must be one number, not {}", term.shape());
    loss = loss + reshape(term, {});
  }
  return loss;
}

}  // namespace clearhead
