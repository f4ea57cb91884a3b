#include "nn/attention/latent.hpp"

#include <cmath>

#include "autograd/anomaly.hpp"
#include "nn/hooks.hpp"
#include "nn/ops.hpp"

namespace clearhead {
namespace {

GPTConfig as_latent(GPTConfig config) {
  config.attention = AttentionKind::mla;
  return config.resolved();
}

GPTConfig with_head_size(GPTConfig config, int64_t size) {
  config.head_size = size;
  return config;
}

}  // namespace

LatentAttention::LatentAttention(const GPTConfig& config, RandomKey key)
    : config_(as_latent(config)),
      q_latent_norm_(config_.q_rank, config.eps),
      kv_latent_norm_(config_.kv_rank, config.eps),
      content_norm_(make_qk_norm(config_)),
      rotary_norm_(make_qk_norm(with_head_size(config_, config_.rope_dim))) {
  const GPTConfig& c = config_;
  const int64_t content = c.heads * c.head_size;
  const double deviation = GPTConfig::weight_deviation;
  down_ = add_matrix({{"dq", c.q_rank}, {"dkv", c.kv_rank}, {"kr", c.rope_dim}}, c.width, deviation,
                     key);
  q_up_ = add_matrix({{"uq", content}, {"qr", c.heads * c.rope_dim}}, c.q_rank, deviation, key);
  kv_up_ = add_matrix({{"uk", content}, {"uv", content}}, c.kv_rank, deviation, key);
  out_ = add_matrix({{"out", c.width}}, content, c.residual_deviation(), key);
  add_module("q_latent_norm", q_latent_norm_);
  add_module("kv_latent_norm", kv_latent_norm_);
  add_module("content_norm", *content_norm_);
  add_module("rotary_norm", *rotary_norm_);
}

double LatentAttention::scale() const {
  return 1 / std::sqrt(static_cast<double>(config_.head_size + config_.rope_dim));
}

Tensor LatentAttention::forward(const Tensor& x, const AttentionCall& call) const {
  require(x.rank() == 3 && x.size(2) == config_.width,
          "attention: needs an input [batch, length, {}], not {}", config_.width, x.shape());
  const ModuleScope named("attention");
  const bool keys_are_needed =
      call.site.pass.probes || hooks::any(&Stabiliser::on_queries_and_keys, call) ||
      hooks::any(&Stabiliser::on_options, call) || hooks::any(&Stabiliser::on_weight, call);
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
  const GPTConfig& c = config_;
  const Tensors down = split(linear(x, weight(down_, call)), {c.q_rank, c.kv_rank, c.rope_dim}, 2);
  const Tensors q = split(linear(q_latent_norm_.forward(down[0]), weight(q_up_, call)),
                          {c.heads * c.head_size, c.heads * c.rope_dim}, 2);
  return {
      split_heads(q[0], c.heads),
      rotary_norm_->forward({split_heads(q[1], c.heads), split_heads(down[2], 1)}, call.rotation),
      kv_latent_norm_.forward(down[1])};
}

// For training: make every head's keys and values, and join the two parts of q and of k.
Tensor LatentAttention::attend_expanded(const Projections& parts, const AttentionCall& call) const {
  const int64_t heads = config_.heads, size = heads * config_.head_size;
  const Tensors kv = split(linear(parts.latent, weight(kv_up_, call)), {size, size}, 2);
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
    return call.site.pass.cache->extend(call.site.layer, name, fresh);
  };
  const DType dtype = parts.latent.dtype();
  const Tensor w_uk = matrix_by_head("uk", config_.heads).to(dtype);
  const Tensor w_uv = matrix_by_head("uv", config_.heads).to(dtype);
  const Tensor fresh = unsqueeze(parts.latent, 1);
  const Tensor c = cached("latent", fresh);

  const auto content_logits = [&](const Tensor& q) {
    return composed::attention_logits(matmul(q.to(dtype), w_uk), c, {.scale = scale()});
  };
  Tensor logits;
  if (config_.qk_norm == QKNormForm::none) {
    logits = content_logits(parts.content_q);
  } else {
    const NamedTensors gains = content_norm_->weights();
    const Tensor k = matmul(fresh, transpose(w_uk, 1, 2)).to(arithmetic_dtype(dtype));
    const Tensor alpha = cached("alpha", rsqrt(mean(k * k, {3}, keep_dims) + config_.eps));
    const Tensor q =
        rms_norm(parts.content_q, gains.at("q_gain"), config_.eps) * gains.at("k_gain");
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
    return LogitFactor{name, matrix_by_head(name, config_.heads), true};
  };
  const auto shared = [&](const std::string& name) {
    return LogitFactor{name, matrix_by_head(name, 1), false};
  };
  return {{shared("dq"), own("uq"), own("uk"), shared("dkv")},
          {shared("dq"), own("qr"), shared("kr")}};
}

}  // namespace clearhead
