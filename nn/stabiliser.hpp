// A stabiliser changes how a GPT attends or trains, from outside it. Set the hooks that you need,
// add any parameters, and give it to GPT::add_stabiliser. The built-in remedies in nn/remedies/
// use nothing else.
//
// Any hook may report metrics, and a forward hook may add to the loss, through its Site or Pass.
// No hook should read a tensor's values on the host: on a GPU the step is recorded and replayed.
#pragma once

#include "module.hpp"
#include "pass.hpp"

namespace clearhead {

class GPT;

struct StepContext {
  const GPT& model;
  Pass& pass;      // with the metrics of the step's batch
  Tensor rate;     // 0-d
  Tensor proceed;  // 0-d bool: false if the loss or a gradient is not finite
};

struct Stabiliser : Module {
  // Just before their product, so after QK-Norm and RoPE: [batch, heads or kv_heads, length, d].
  // With a cache, only the new tokens' q and k pass through.
  std::function<void(Tensor& q, Tensor& k, const Site&)> on_queries_and_keys;

  // [batch, heads, queries, keys], before the soft-cap and mask, and after the softmax. Setting
  // either sends attention through its twin, which holds that whole matrix.
  std::function<Tensor(const Tensor& logits, const Site&)> on_logits;
  std::function<Tensor(const Tensor& weights, const Site&)> on_weights;

  // Sees the model's output logits when a loss is computed, and may add a term with add_loss.
  std::function<void(const Tensor& logits, Pass&)> on_output;

  // Runs under NoGrad after clipping, and must call `step`, which updates the weights.
  std::function<void(const StepContext&, const std::function<void()>& step)> around_step;

  // Changing q, k or the logits voids QK-Norm's bound on them, unless this says that it holds.
  bool keeps_logit_bound = false;

  // Whether a model gives other logits with it than without, so that loading the model needs it.
  bool changes_forward() const { return on_queries_and_keys || on_logits || on_weights; }
};

}  // namespace clearhead
