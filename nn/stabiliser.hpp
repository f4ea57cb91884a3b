// A stabiliser changes how a stack of blocks attends or trains, from outside it. Set the hooks that
// you need, add any parameters, and give it to add_stabiliser. The built-in remedies in
// nn/remedies/ use nothing else.
//
// Any hook may report metrics, and a forward hook may add to the loss, through its Site or Pass.
// No hook should read a tensor's values on the host: on a GPU the step is recorded and replayed.
#pragma once

#include "module.hpp"
#include "ops/attention.hpp"
#include "pass.hpp"

namespace clearhead {

class GPT;
class Stack;

struct UpdateContext {
  const Stack& stack;
  Pass& pass;      // with the metrics of the step's batch
  Tensor rate;     // the learning rate, 0-d
  Tensor proceed;  // 0-d bool: false if the loss or a gradient is not finite
};

// The same, for a hook that needs the whole GPT.
struct StepContext {
  const GPT& model;
  Pass& pass;
  Tensor rate, proceed;
};

struct Stabiliser : Module {
  // Just before their product, so after QK-Norm and RoPE: [batch, heads or kv_heads, length, d].
  // With a cache, only the new tokens' q and k pass through.
  std::function<void(Tensor& q, Tensor& k, const Site&)> on_queries_and_keys;

  // The values, [batch, kv_heads, length, size], before they are cached or mixed.
  std::function<Tensor(const Tensor& v, const Site&)> on_values;

  // [batch, heads, queries, keys], before the soft-cap and mask, and after the softmax. Setting
  // either sends attention through its reference implementation, which holds that whole matrix.
  std::function<Tensor(const Tensor& logits, const Site&)> on_logits;
  std::function<Tensor(const Tensor& weights, const Site&)> on_weights;

  // Sees a GPT's output logits when a loss is computed, and may add a term with add_loss.
  std::function<void(const Tensor& logits, Pass&)> on_output;

  // Runs under NoGrad after clipping, and must call `step`, which updates the weights.
  // around_update works on any stack, and around_step on a GPT.
  std::function<void(const UpdateContext&, const std::function<void()>& step)> around_update;
  std::function<void(const StepContext&, const std::function<void()>& step)> around_step;

  // Changing q, k, the logits or the options voids QK-Norm's bound, unless this says that it holds.
  bool keeps_logit_bound = false;

  // Attention's options, just before it runs. This is the place to give it sinks or a mask.
  std::function<void(AttentionOptions&, const Site&)> on_options;

  // The heads' outputs, [batch, heads, length, size], before they are joined and projected. `input`
  // is what attention read, [batch, length, width].
  std::function<Tensor(const Tensor& attended, const Tensor& input, const Site&)> on_attended;

  // Each matrix of a block as it is used, under its name in weights(), such as "blocks.0.mlp.up".
  // What this returns is used in its place.
  std::function<Tensor(const Tensor& weight, const std::string& name, const Site&)> on_weight;

  // On the learning rates. The command passes them to Optimizer::set_rate_factor.
  std::map<Role, double> rate_factors;

  double logit_bound_factor = 1;  // with keeps_logit_bound: the bound holds once multiplied by this

  // Whether a model gives other logits with it than without.
  bool changes_forward() const {
    return on_queries_and_keys || on_values || on_logits || on_weights || on_options ||
           on_attended || on_weight;
  }
  // Whether a model that was saved with it can be loaded only with it.
  bool is_part_of_model() const { return changes_forward() || !parameters().empty(); }
};

}  // namespace clearhead
