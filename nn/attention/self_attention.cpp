#include "nn/attention/self_attention.hpp"

#include "nn/attention/latent.hpp"
#include "nn/attention/multi_head.hpp"
#include "nn/hooks.hpp"
#include "nn/ops.hpp"
#include "nn/probes.hpp"

namespace clearhead {
namespace {

composed::ScoreEdits edits_of(const AttentionCall& call) {
  composed::ScoreEdits edits = hooks::score_edits(call);
  if (!call.site.pass.patterns) return edits;
  edits.weights = [edit = edits.weights, &call](Tensor weights) {
    if (edit) weights = edit(weights);
    call.site.report("patterns", weights);
    return weights;
  };
  return edits;
}

Tensor report_statistics(const AttentionResult& result, const Site& site) {
  if (site.pass.statistics) {
    site.report("max_logit", result.max_logit, Combine::max);
    site.report("entropy", result.entropy);
  }
  return result.output;
}

// The fused kernel, unless a stabiliser needs the whole matrix of scores.
AttentionResult mix_values(const Tensor& q, const Tensor& k, const Tensor& v,
                           const AttentionCall& call) {
  const AttentionOptions& options = call.options;
  if (const composed::ScoreEdits edits = edits_of(call); edits.logits || edits.weights) {
    return composed::attend(composed::attention_logits(q, k, options), v, options, edits);
  }
  if (call.site.pass.statistics) return attention_with_statistics(q, k, v, options);
  return {attention(q, k, v, options), {}, {}};
}

}  // namespace

Tensor SelfAttention::split_heads(const Tensor& x, int64_t heads) {
  return transpose(reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), 1, 2);
}

Tensor SelfAttention::join_heads(const Tensor& x) {
  return reshape(transpose(x, 1, 2), {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

Tensor SelfAttention::matrix_by_head(const std::string& name, int64_t heads) const {
  const Tensor matrix = weights().at(name);
  return reshape(matrix, {heads, -1, matrix.size(1)});
}

Tensor SelfAttention::attend(Tensor q, Tensor k, Tensor v, double scale,
                             const AttentionCall& call) {
  AttentionCall scaled = call;
  scaled.site.mask = call.options.mask;
  hooks::change_queries_and_keys(q, k, scaled);
  v = hooks::values(std::move(v), call);
  q = q.to(v.dtype());  // an f32 gain may have widened them
  k = k.to(v.dtype());
  if (KVCache* cache = call.site.pass.cache; cache != nullptr && !call.source.defined()) {
    k = cache->extend(call.site.name(), "keys", k);
    v = cache->extend(call.site.name(), "values", v);
  }
  scaled.options.scale = scale;
  scaled.options.real_queries = call.site.pass.real_tokens;
  scaled.options = hooks::options(scaled.options, call);
  if (call.site.pass.probes) probes::report_attention(q, k, scaled);
  return report_statistics(mix_values(q, k, v, scaled), call.site);
}

Tensor SelfAttention::attend_to_logits(const Tensor& logits, const Tensor& v,
                                       const AttentionCall& call) {
  AttentionOptions options = call.options;
  options.real_queries = call.site.pass.real_tokens;
  return report_statistics(composed::attend(logits, v, options, edits_of(call)), call.site);
}

std::unique_ptr<SelfAttention> make_attention(const AttentionLayerOptions& options, RandomKey key) {
  if (options.kind == AttentionKind::mla) return std::make_unique<LatentAttention>(options, key);
  return std::make_unique<MultiHeadAttention>(options, key);
}

}  // namespace clearhead
