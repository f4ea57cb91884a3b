#include "nn/experts/mixture.hpp"

#include <cmath>

#include "autograd/record.hpp"
#include "nn/hooks.hpp"
#include "nn/ops.hpp"
#include "nn/sizes.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

// True at the `count` largest along the last axis. Of equals, the first wins.
Tensor among_largest(Tensor x, int64_t count) {
  const Tensor places = arange(x.size(-1), DType::i64, x.device());
  Tensor taken = zeros(x.shape(), DType::boolean, x.device());
  for (int64_t i = 0; i < count; ++i) {
    taken = logical_or(taken, places == argmax(x, -1, keep_dims));
    x = where(taken, -HUGE_VAL, x);
  }
  return taken;
}

}  // namespace

ExpertsConfig ExpertsConfig::resolved(int64_t dense_size) const {
  ExpertsConfig experts = *this;
  require_size("experts", experts.count, ExpertsConfig::most);
  fill_in(experts.size, "an expert's size", dense_size / 4);
  require_size("groups of experts", experts.groups, experts.count);
  require(experts.count % experts.groups == 0, "{} experts cannot be divided into {} groups",
          experts.count, experts.groups);
  require_size("chosen groups", experts.chosen_groups, experts.groups);
  require_size("chosen experts", experts.chosen,
               experts.count / experts.groups * experts.chosen_groups);
  require(0 <= experts.shared && experts.shared <= ExpertsConfig::most && experts.dense_layers >= 0,
          "there cannot be {} shared experts, or {} dense layers", experts.shared,
          experts.dense_layers);
  return experts;
}

Mixture::Mixture(int64_t width, MLPOptions expert, const ExpertsConfig& experts, RandomKey key)
    : config_(experts.resolved(expert.hidden)),
      router_(add_matrix({{"router", config_.count}}, width, usual_deviation, key)),
      choice_bias_(add_buffer("choice_bias", zeros({config_.count}))) {
  expert.hidden = config_.size;
  for (int64_t i = 0; i < config_.count; ++i) {
    const std::string name = fmt::format("experts.{}", i);
    add_module(name, experts_.emplace_back(width, expert, key.fork(name), "mlp." + name));
  }
  expert.hidden = config_.size * config_.shared;
  if (config_.shared > 0)
    add_module("shared", shared_.emplace(width, expert, key.fork("shared"), "mlp.shared"));
}

// The bias steers the choice, and not the weights. Only experts in the best groups can be chosen,
// and a group is as good as its two best.
Tensor Mixture::is_chosen(const Tensor& scores) const {
  const NoGrad only_choosing;
  const Tensor by_group =
      reshape(scores + choice_bias_, {-1, config_.groups, config_.count / config_.groups});
  const Tensor group_scores = sum(where(among_largest(by_group, 2), by_group, 0), {2});
  const Tensor open =
      where(unsqueeze(among_largest(group_scores, config_.chosen_groups), 2), by_group, -HUGE_VAL);
  return among_largest(reshape(open, scores.shape()), config_.chosen);
}

Tensor Mixture::forward(const Tensor& x, const AttentionCall& call) const {
  const DType wide = arithmetic_dtype(x.dtype());
  const Tensor scores =
      sigmoid(linear(x.to(wide), hooks::Weights{*this, "mlp", call}(router_).to(wide)));
  Tensor weights = where(is_chosen(scores), scores, 0);
  if (config_.renormalised) weights = weights / (sum(weights, {-1}, keep_dims) + 1e-20);
  weights = weights * config_.scale;

  Tensor y = (shared_ ? shared_->forward(x, call) : zeros_like(x)).to(wide);
  for (int64_t i = 0; i < config_.count; ++i)
    y = y + slice(weights, -1, i, i + 1) * experts_[i].forward(x, call);
  return y.to(x.dtype());
}

}  // namespace clearhead
