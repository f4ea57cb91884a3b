#include "nn/attention/multi_head.hpp"

#include "autograd/anomaly.hpp"
#include "nn/hooks.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {

MultiHeadAttention::MultiHeadAttention(const GPTConfig& config, RandomKey key)
    : config_(config.resolved()), qk_norm_(make_qk_norm(config_)) {
  const int64_t q_size = config_.heads * config_.head_size;
  const int64_t kv_size = config_.kv_heads * config_.head_size;
  const std::vector<RowSlice> qkv = {{"q", q_size}, {"k", kv_size}, {"v", kv_size}};
  qkv_ = add_matrix(qkv, config.width, GPTConfig::weight_deviation, key);
  qkv_bias_ = add_bias(qkv, config.qkv_bias);
  add_module("qk_norm", *qk_norm_);
  out_ = add_matrix({{"out", config.width}}, q_size, config.residual_deviation(), key);
  out_bias_ = add_bias({{"out", config.width}}, config.out_bias);
}

Tensor MultiHeadAttention::forward(const Tensor& x, const AttentionCall& call) const {
  require(x.rank() == 3 && x.size(2) == config_.width,
          "attention: needs an input [batch, length, {}], not {}", config_.width, x.shape());
  const ModuleScope named("attention");
  const hooks::Weights weight = {*this, "attention", call};
  const int64_t heads = config_.heads, kv_heads = config_.kv_heads;
  const Shape by_head = {x.size(0), x.size(1), heads + 2 * kv_heads, config_.head_size};
  Tensors qkv =
      split(reshape(linear(x, weight(qkv_), qkv_bias_), by_head), {heads, kv_heads, kv_heads}, 2);
  for (Tensor& part : qkv) part = transpose(part, 1, 2);

  const auto [q, k] = qk_norm_->forward({qkv[0], qkv[1]}, call.rotation);
  const Tensor attended = attend(q, k, qkv[2], qk_norm_->scale(), call);
  return linear(join_heads(hooks::attended(attended, x, call)), weight(out_), out_bias_);
}

Tensor MultiHeadAttention::logit_bound() const {
  const std::optional<Operand> bound = qk_norm_->bound();
  return bound ? ones({config_.heads}, qkv_.dtype(), qkv_.device()) * *bound : Tensor();
}

std::vector<LogitPath> MultiHeadAttention::logit_paths() const {
  return {{{"q", matrix_by_head("q", config_.heads), true},
           {"k", matrix_by_head("k", config_.kv_heads), config_.kv_heads == config_.heads}}};
}

QKNormAttention::QKNormAttention(int64_t d_model, int64_t heads, double eps, RandomKey key)
    : attention_({.layers = 1, .width = d_model, .heads = heads, .eps = eps}, key),
      head_size_(d_model / heads) {
  add_module("", attention_);
}

Tensor QKNormAttention::run(const Tensor& x, const QKNormAttentionOptions& options,
                            Pass& pass) const {
  AttentionCall call = {.site = {pass},
                        .options = {.causal = options.causal, .mask = options.mask}};
  if (options.rope) {
    call.rotation = rope_angles(arange(x.size(-2), DType::i64, x.device()), head_size_, x.dtype());
  }
  return attention_.forward(x, call);
}

Tensor QKNormAttention::forward(const Tensor& x, const QKNormAttentionOptions& options) const {
  Pass pass;
  return run(x, options, pass);
}

AttentionResult QKNormAttention::forward_with_statistics(
    const Tensor& x, const QKNormAttentionOptions& options) const {
  Pass pass{.statistics = true};
  const Tensor output = run(x, options, pass);
  return {output, squeeze(pass.metric("max_logit"), 0), squeeze(pass.metric("entropy"), 0)};
}

}  // namespace clearhead
