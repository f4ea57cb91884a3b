#include "nn/attention/multi_head.hpp"

#include <cmath>
#include "autograd/anomaly.hpp"
#include "nn/hooks.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {

MultiHeadAttention::MultiHeadAttention(const AttentionLayerOptions& options, RandomKey key)
    : SelfAttention(options), qk_norm_(make_qk_norm(options_)) {
  const int64_t q_size = options_.heads * options_.head_size;
  const int64_t kv_size = options_.kv_heads * options_.head_size;
  const std::vector<RowSlice> qkv = {{"q", q_size}, {"k", kv_size}, {"v", kv_size}};
  qkv_ = add_matrix(qkv, options.width, usual_deviation, key);
  qkv_bias_ = add_bias(options.key_bias ? qkv : std::vector{qkv[0], qkv[2]}, options.qkv_bias);
  add_module("qk_norm", *qk_norm_);
  out_ = add_matrix({{"out", options.width}}, q_size, options.output_deviation, key);
  out_bias_ = add_bias({{"out", options.width}}, options.out_bias);
}

Tensor MultiHeadAttention::forward(const Tensor& x, const AttentionCall& call) const {
  require(x.rank() == 3 && x.size(2) == options_.width,
          "attention: needs an input [batch, length, {}], not {}", options_.width, x.shape());
  const char* name = call.source.defined() ? "cross" : "attention";
  const ModuleScope named(name);
  const hooks::Weights weight = {*this, name, call};
  Tensors qkv = project(x, weight(qkv_), call);
  for (Tensor& part : qkv) part = transpose(part, 1, 2);

  const auto [q, k] = qk_norm_->forward({qkv[0], qkv[1]}, call.rotation);
  const Tensor attended = attend(q, k, qkv[2], qk_norm_->scale(), call);
  return linear(join_heads(hooks::attended(attended, x, call)), weight(out_), out_bias_);
}

// q, k and v, each as [batch, length, heads, head_size]. One matmul makes all that share an input.
Tensors MultiHeadAttention::project(const Tensor& x, const Tensor& weight,
                                    const AttentionCall& call) const {
  const Tensor& source = call.source;
  const int64_t heads = options_.heads, kv_heads = options_.kv_heads, size = options_.head_size;
  const auto by_head = [size](const Tensor& y) {
    return reshape(y, {y.size(0), y.size(1), y.size(2) / size, size});
  };
  Tensor bias = qkv_bias_;
  if (bias.defined() && !options_.key_bias) {
    const Tensors qv = split(bias, {heads * size, kv_heads * size});
    bias = cat({qv[0], zeros_like(qv[1]), qv[1]});
  }
  if (!source.defined())
    return split(by_head(linear(x, weight, bias)), {heads, kv_heads, kv_heads}, 2);

  require(source.rank() == 3 && source.size(0) == x.size(0) && source.size(2) == x.size(2),
          "cross-attention: needs a source [{}, keys, {}], not {}", x.size(0), x.size(2),
          source.shape());
  const std::vector<int64_t> rows = {heads * size, 2 * kv_heads * size};
  const Tensors w = split(weight, rows, 0), b = bias.defined() ? split(bias, rows, 0) : Tensors(2);
  const auto of_source = [&] { return by_head(linear(source.to(x.dtype()), w[1], b[1])); };
  KVCache* cache = call.site.pass.cache;
  const Tensors kv =
      split(cache != nullptr ? cache->once(call.site.name(), of_source) : of_source(),
            {kv_heads, kv_heads}, 2);
  return {by_head(linear(x, w[0], b[0])), kv[0], kv[1]};
}

Tensor MultiHeadAttention::logit_bound() const {
  const std::optional<Operand> bound = qk_norm_->bound();
  return bound ? ones({options_.heads}, qkv_.dtype(), qkv_.device()) * *bound : Tensor();
}

std::vector<LogitPath> MultiHeadAttention::logit_paths() const {
  return {{{"q", matrix_by_head("q", options_.heads), true},
           {"k", matrix_by_head("k", options_.kv_heads), options_.kv_heads == options_.heads}}};
}

QKNormAttention::QKNormAttention(int64_t d_model, int64_t heads, double eps, RandomKey key)
    : attention_({.width = d_model,
                  .heads = heads,
                  .eps = eps,
                  .output_deviation = usual_deviation / std::sqrt(2.0)},
                 key),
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
