#include "nn/block.hpp"

#include "autograd/anomaly.hpp"
#include "nn/ops.hpp"
#include "tensor/replaced.hpp"

namespace clearhead {

Tensor Block::forward(const Tensor& x, const AttentionCall& call, const Memory& memory) const {
  const Tensor read = around_attention_.before(x, call);
  Tensor attended = x + around_attention_.after(attention_->forward(read, call), call);
  if (cross_) attended = attended + attend_to(memory, attended, call);
  const Tensor stream = options_.branches == Branches::in_turn ? attended : x;
  const Tensor input =
      options_.branches == Branches::one_norm ? read : around_mlp_.before(stream, call);
  return attended + around_mlp_.after(mlp_->forward(input, call), call);
}

// Cross-attention sees every key, and has no RoPE, since its keys are from another sequence.
Tensor Block::attend_to(const Memory& memory, const Tensor& x, const AttentionCall& call) const {
  require(memory.states.defined(), "a block with cross-attention needs a memory to read");
  Pass& pass = call.site.pass;
  const Replaced named(pass.attention_name, call.block + ".cross");
  const AttentionCall across = {{pass, call.site.layer + 1},
                                {},
                                {.mask = memory.mask, .softcap = options_.softcap},
                                call.stabilisers,
                                memory.states,
                                call.block};
  return around_cross_.after(cross_->forward(around_cross_.before(x, call), across), call);
}

// In mixed precision a branch runs in bf16 from here on, and the residual stream stays in f32.
Tensor Block::Branch::before(const Tensor& x, const AttentionCall& call) const {
  const ModuleScope named(name);
  const std::optional<DType> dtype = call.site.pass.matmul_dtype;
  return norm_before ? norm_before->forward(x, dtype) : x.to(dtype.value_or(x.dtype()));
}

Tensor Block::Branch::after(const Tensor& y, const AttentionCall& call) const {
  const ModuleScope named(name);
  return call.site.pass.dropout(norm_after ? norm_after->forward(y) : y, dropout,
                                call.dropout_site + number);
}

Block::Block(const BlockOptions& options, RandomKey key)
    : options_(options), attention_(options.make_self_attention(options.attention, key)) {
  options.check();
  const int64_t width = options.attention.width;
  around_attention_ = add_branch("attention", 1, *attention_);
  if (options.cross_attention) {
    cross_ = make_attention(options.attention, key.fork("cross"));
    around_cross_ = add_branch("cross", 3, *cross_);
  }
  if (options.experts.count > 0) {
    mlp_ = std::make_unique<Mixture>(width, options.mlp, options.experts, key);
  } else {
    mlp_ = std::make_unique<MLP>(width, options.mlp, key);
  }
  around_mlp_ = add_branch("mlp", 2, *mlp_, options.branches == Branches::one_norm);
}

Block::Branch Block::add_branch(const std::string& name, int64_t number, const Module& body,
                                bool shares_norm) {
  Branch branch = {name, number, options_.dropout};
  const int64_t width = options_.attention.width;
  if (options_.norm_place != NormPlace::after && !shares_norm)
    add_module(name + "_norm", branch.norm_before.emplace(width, options_.norm));
  add_module(name, body);
  if (options_.norm_place != NormPlace::before)
    add_module("after_" + name + "_norm", branch.norm_after.emplace(width, options_.norm));
  return branch;
}

void BlockOptions::check() const {
  require(0 <= dropout && dropout < 1, "dropout must be at least 0 and under 1, not {}", dropout);
  require(causal || window == 0, "a window needs causal attention");
  require(branches != Branches::one_norm || norm_place != NormPlace::after,
          "the branches cannot share a norm before them when their norms come after");
  require(!cross_attention || attention.kind == AttentionKind::mha, "mla has no cross-attention");
}

}  // namespace clearhead
