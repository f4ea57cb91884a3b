// QK-Norm's rivals, and low precision, as stabilisers. docs/attention.md explains each.
#pragma once

#include "../autograd/ops/unary.hpp"
#include "gpt.hpp"

namespace clearhead {

// Adds weight · (ln Z)² to the loss, where Z is the output softmax's denominator.
// Reports z_loss.
Stabiliser z_loss(double weight);

// After each update, shrinks the weights of any head whose largest logit passed the threshold.
// Needs a pass with statistics. Reports clipped_heads.
Stabiliser qk_clip(const Stack& model, double threshold);

// Gives each head's query weights a learning rate that falls as its key weights grow, and the
// reverse. The model's present weights count as the start.
Stabiliser quack(const Stack& model, double tau);

// Multiplies each head's output, or each of its channels, by sigmoid(W x). Reports gate.
Stabiliser attention_gate(const Stack& model, bool for_each_channel);

// Gives each head a key with no value, whose logit is learned, or else is 0.
Stabiliser attention_sinks(const Stack& model, bool learned);

// Uses each of the blocks' matrices as γ W / σ, where σ is its largest singular value.
Stabiliser sigma_reparam(const Stack& model);

// Multiplies a row's logits by s · ln n, where it sees n keys and each head learns its s.
Stabiliser scalable_softmax(const Stack& model);

// Divides each head's values by their RMS.
Stabiliser value_norm(double eps = 1e-6);

// Multiplies q and k by √κ each, and so the logits by κ.
Stabiliser scaled_queries_and_keys(double kappa);

// μParam in its simple form: each linear layer's learning rate is multiplied by base_width / width.
Stabiliser mup(const GPT& model, double base_width);

// Rounds q and k to FP8 just before their product. Reports fp8_saturated and fp8_flushed.
Stabiliser fp8_queries_and_keys(Fp8 format);

}  // namespace clearhead
