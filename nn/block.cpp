#include "nn/block.hpp"

#include "autograd/anomaly.hpp"
#include "nn/ops.hpp"

namespace clearhead {

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is released
Tensor Block::forward(Tensor x, const AttentionCall& call) const {
  const Site& site = call.site;
  const Tensor read = around_attention_.before(x, site);
  const Tensor attended = x + around_attention_.after(attention_->forward(read, call), site);
  const Tensor stream = config_.branches == Branches::in_turn ? attended : x;
  const Tensor input =
      config_.branches == Branches::one_norm ? read : around_mlp_.before(stream, site);
  return attended + around_mlp_.after(mlp_->forward(input, call), site);
}

// In mixed precision a branch runs in bf16 from here on, and the residual stream stays in f32.
Tensor Block::Branch::before(const Tensor& x, const Site& site) const {
  const ModuleScope named(name);
  const std::optional<DType> dtype = site.pass.matmul_dtype;
  return norm_before ? norm_before->forward(x, dtype) : x.to(dtype.value_or(x.dtype()));
}

Tensor Block::Branch::after(const Tensor& y, const Site& site) const {
  const ModuleScope named(name);
  return site.pass.dropout(norm_after ? norm_after->forward(y) : y, dropout,
                           2 * site.layer + number);
}

Block::Block(const GPTConfig& config, RandomKey key)
    : config_(config),
      attention_(make_attention(config, key)),
      mlp_(make_feed_forward(config, key)),
      around_attention_(add_branch({"attention", 1, config.dropout}, *attention_, false)),
      around_mlp_(
          add_branch({"mlp", 2, config.dropout}, *mlp_, config.branches == Branches::one_norm)) {}

Block::Branch Block::add_branch(Branch branch, const Module& body, bool shares_norm) {
  if (config_.norm_place != NormPlace::after && !shares_norm)
    add_module(branch.name + "_norm", branch.norm_before.emplace(config_));
  add_module(branch.name, body);
  if (config_.norm_place != NormPlace::before)
    add_module("after_" + branch.name + "_norm", branch.norm_after.emplace(config_));
  return branch;
}

}  // namespace clearhead
