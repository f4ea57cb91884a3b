#include "nn/attention/latent.hpp"

#include <cmath>

#include "autograd/anomaly.hpp"
#include "nn/hooks.hpp"
#include "nn/ops.hpp"

namespace clearhead {
namespace {

AttentionLayerOptions as_latent(AttentionLayerOptions options) {
  options.kind = AttentionKind::mla;
  return options;
}

AttentionLayerOptions with_head_size(AttentionLayerOptions options, int64_t size) {
  options.head_size = size;
  return options;
}

}  // namespace

LatentAttention::LatentAttention(const AttentionLayerOptions& options, RandomKey key)
    : SelfAttention(as_latent(options)),
      kv_latent_norm_(options_.latent.kv_rank, options_.latent.eps),
      content_norm_(make_qk_norm(options_)),
      rotary_norm_(make_qk_norm(with_head_size(options_, options_.latent.rope_dim))) {
  const AttentionLayerOptions& c = options_;
  const int64_t content = c.heads * c.head_size;
  const double deviation = usual_deviation;
  const int64_t values = c.heads * c.latent.value_size;
  std::vector<RowSlice> down = {{"dkv", c.latent.kv_rank}, {"kr", c.latent.rope_dim}};
  if (!c.latent.direct_queries) down.insert(down.begin(), {"dq", c.latent.q_rank});
  down_ = add_matrix(down, c.width, deviation, key);
  q_up_ = add_matrix(
      {{c.latent.direct_queries ? "q" : "uq", content}, {"qr", c.heads * c.latent.rope_dim}},
      c.latent.direct_queries ? c.width : c.latent.q_rank, deviation, key);
  kv_up_ = add_matrix({{"uk", content}, {"uv", values}}, c.latent.kv_rank, deviation, key);
  out_ = add_matrix({{"out", c.width}}, values, c.output_deviation, key);
  if (!c.latent.direct_queries)
    add_module("q_latent_norm", q_latent_norm_.emplace(c.latent.q_rank, c.latent.eps));
  add_module("kv_latent_norm", kv_latent_norm_);
  add_module("content_norm", *content_norm_);
  add_module("rotary_norm", *rotary_norm_);
}

double LatentAttention::scale() const {
  return options_.rope.scaling.sharpening /
         std::sqrt(static_cast<double>(options_.head_size + options_.latent.rope_dim));
}

Tensor LatentAttention::forward(const Tensor& x, const AttentionCall& call) const {
  require(x.rank() == 3 && x.size(2) == options_.width,
          "attention: needs an input [batch, length, {}], not {}", options_.width, x.shape());
  require(!call.source.defined(), "latent attention cannot read another tensor's keys and values");
  const ModuleScope named("attention");
  const bool keys_are_needed =
      call.site.pass.probes || hooks::any(&Stabiliser::on_queries_and_keys, call) ||
      hooks::any(&Stabiliser::on_values, call) || hooks::any(&Stabiliser::on_options, call) ||
      hooks::any(&Stabiliser::on_weight, call);
  const bool absorbs = call.site.pass.cache != nullptr && !keys_are_needed;
  const Projections parts = project(x, call);
  const Tensor attended = absorbs ? attend_absorbed(parts, call) : attend_expanded(parts, call);
  return linear(join_heads(hooks::attended(attended, x, call)), weight(out_, call));
}

Tensor LatentAttention::weight(const Tensor& matrix, const AttentionCall& call) const {
  return hooks::Weights{*this, "attention", call}(matrix);
}

LatentAttention::Projections LatentAttention::project(const Tensor& x,
                                                      const AttentionCall& call) const {
  const AttentionLayerOptions& c = options_;
  const Tensors down = split(
      linear(x, weight(down_, call)),
      {c.latent.direct_queries ? 0 : c.latent.q_rank, c.latent.kv_rank, c.latent.rope_dim}, 2);
  const Tensors q =
      split(linear(q_latent_norm_ ? q_latent_norm_->forward(down[0]) : x, weight(q_up_, call)),
            {c.heads * c.head_size, c.heads * c.latent.rope_dim}, 2);
  return {
      split_heads(q[0], c.heads),
      rotary_norm_->forward({split_heads(q[1], c.heads), split_heads(down[2], 1)}, call.rotation),
      kv_latent_norm_.forward(down[1])};
}

// For training: make every head's keys and values, and join the two parts of q and of k.
Tensor LatentAttention::attend_expanded(const Projections& parts, const AttentionCall& call) const {
  const int64_t heads = options_.heads, size = heads * options_.head_size;
  const Tensors kv = split(linear(parts.latent, weight(kv_up_, call)),
                           {size, heads * options_.latent.value_size}, 2);
  const QueriesAndKeys content =
      content_norm_->forward({parts.content_q, split_heads(kv[0], heads)}, {});
  const Tensor q = cat({content.q, parts.rotary.q}, 3);
  const Tensor k = cat({content.k, expand(parts.rotary.k, parts.rotary.q.shape())}, 3);
  return attend(q, k, split_heads(kv[1], heads), scale(), call);
}

// For decoding: q · (W_uk c) = (W_ukᵀ q) · c, and Σ p · (W_uv c) = W_uv Σ p · c. So the
// up-projections move to the one new query, and the old tokens' keys and values are never made.
//
// QK-Norm seems to forbid this, since it needs each key. But RMSNorm(k) = α · γ · k with the single
// number α = 1 / RMS(k): the gain γ moves to the query too, and α is cached for each token and
// head.
Tensor LatentAttention::attend_absorbed(const Projections& parts, const AttentionCall& call) const {
  const auto cached = [&](const std::string& name, const Tensor& fresh) {
    return call.site.pass.cache->extend(call.site.name(), name, fresh);
  };
  const DType dtype = parts.latent.dtype();
  const Tensor w_uk = matrix_by_head("uk", options_.heads).to(dtype);
  const Tensor w_uv = matrix_by_head("uv", options_.heads).to(dtype);
  const Tensor fresh = unsqueeze(parts.latent, 1);
  const Tensor c = cached("latent", fresh);

  const auto content_logits = [&](const Tensor& q) {
    return composed::attention_logits(matmul(q.to(dtype), w_uk), c, {.scale = scale()});
  };
  Tensor logits;
  if (options_.qk_norm == QKNormForm::none) {
    logits = content_logits(parts.content_q);
  } else {
    const NamedTensors gains = content_norm_->weights();
    const Tensor k = matmul(fresh, transpose(w_uk, 1, 2)).to(arithmetic_dtype(dtype));
    const Tensor alpha = cached("alpha", rsqrt(mean(k * k, {3}, keep_dims) + options_.eps));
    const Tensor q =
        rms_norm(parts.content_q, gains.at("q_gain"), options_.eps) * gains.at("k_gain");
    logits = content_logits(q) * transpose(alpha, 2, 3);
  }
  logits = logits + composed::attention_logits(parts.rotary.q, cached("rotary", parts.rotary.k),
                                               {.scale = scale()});
  return matmul(attend_to_logits(logits, c, call), transpose(w_uv, 1, 2));
}

// Each part's bound is for its own scale. Undo that, add the two, and apply the joint one.
Tensor LatentAttention::logit_bound() const {
  const std::optional<Operand> content = content_norm_->bound(), rotary = rotary_norm_->bound();
  if (!content || !rotary) return {};
  return (*content / content_norm_->scale() + *rotary / rotary_norm_->scale()) * scale();
}

std::vector<LogitPath> LatentAttention::logit_paths() const {
  const auto own = [&](const std::string& name) {
    return LogitFactor{name, matrix_by_head(name, options_.heads), true};
  };
  const auto shared = [&](const std::string& name) {
    return LogitFactor{name, matrix_by_head(name, 1), false};
  };
  if (options_.latent.direct_queries)
    return {{own("q"), own("uk"), shared("dkv")}, {own("qr"), shared("kr")}};
  return {{shared("dq"), own("uq"), own("uk"), shared("dkv")},
          {shared("dq"), own("qr"), shared("kr")}};
}

}  // namespace clearhead
