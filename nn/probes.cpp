#include "nn/probes.hpp"

#include "autograd/record.hpp"
#include "nn/hooks.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

Tensor in_full_precision(const Tensor& x) { return x.to(arithmetic_dtype(x.dtype())); }

// Over the pairs that are visible. With a scale of 0, attention is the plain mean of the values.
Tensor mean_cosine(const Tensor& q, const Tensor& k, AttentionOptions options) {
  const auto direction = [](const Tensor& x) {
    return x / maximum(l2_norm(x, {3}, keep_dims), 1e-30);
  };
  options.scale = 0;
  options.sinks = {};
  const Tensor q_hat = direction(in_full_precision(q)), k_hat = direction(in_full_precision(k));
  return mean_over_queries(sum(q_hat * attention(q_hat, k_hat, k_hat, options), {3}),
                           options.real_queries);
}

// Bool [batch, keys], false for padding. It is undefined if nothing is known to be padding.
Tensor real_keys(const Tensor& q, const Tensor& k, const AttentionCall& call) {
  const Tensor &mask = call.options.mask, &real_queries = call.options.real_queries;
  if (real_queries.defined() && !call.source.defined() && k.size(2) == q.size(2))
    return real_queries;
  if (!mask.defined() || is_floating(mask.dtype())) return {};
  return sum(expand(mask, q.shape().with(3, k.size(2))), {1, 2}) > 0;
}

}  // namespace

void probes::report_attention(const Tensor& q, const Tensor& k, const AttentionCall& call) {
  const NoGrad only_measuring;
  const Site& site = call.site;
  const Tensor& real = call.options.real_queries;
  site.report("q_norm", mean_over_queries(l2_norm(in_full_precision(q), {3}), real));
  site.report("k_norm",
              mean_over_queries(l2_norm(in_full_precision(k), {3}), real_keys(q, k, call)));
  site.report("qk_cosine", mean_cosine(q, k, call.options));

  // If the first key's value is 1 and the others' are 0, the output is the weight on the first.
  const Tensor is_first = unsqueeze(arange(k.size(2), DType::i64, k.device()) == 0, 1);
  const Tensor values = clone(expand(is_first.to(k.dtype()), k.shape().with(3, 1)));
  Pass unreported;
  const AttentionCall again = {{unreported, site.layer}, {}, call.options, call.stabilisers};
  const composed::ScoreEdits edits = hooks::score_edits(again);
  const auto attend = [&](const AttentionOptions& options) {
    if (!edits.logits && !edits.weights) return attention_with_statistics(q, k, values, options);
    return composed::attend(composed::attention_logits(q, k, options), values, options, edits);
  };
  site.report("first_token_weight",
              mean_over_queries(squeeze(in_full_precision(attend(call.options).output), 3), real));
  site.report("row_spread",
              edits.logits
                  ? composed::row_spread(
                        edits.logits(composed::attention_logits(q, k, call.options)), call.options)
                  : row_spread(q, k, call.options),
              Combine::max);
  if (call.options.softcap == 0) return;
  AttentionOptions uncapped = call.options;
  uncapped.softcap = 0;
  site.report("max_logit_before_cap", attend(uncapped).max_logit, Combine::max);
}

void probes::report_stream(const Tensor& x, const Site& site) {
  const Tensor stream = in_full_precision(detach(x));
  const Tensor by_token = unsqueeze(mean(stream * stream, {2}), 1);
  site.report("residual_square", squeeze(mean_over_queries(by_token, site.pass.real_tokens), 0));
}

// A token's loss is ln Z less its target's logit, so no second pass over the logits is needed.
void probes::report_log_z(const Tensor& logits, const Tensor& targets, const Tensor& loss,
                          Pass& pass) {
  const Tensor places = unsqueeze(targets, -1), counts = places != ignored_target;
  const Tensor chosen = in_full_precision(gather(detach(logits), -1, where(counts, places, 0)));
  pass.report("log_z", detach(loss) + sum(where(counts, chosen, 0)) / sum(counts));
}

}  // namespace clearhead
