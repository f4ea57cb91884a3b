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
Stabiliser qk_clip(const GPT& model, double threshold);

// Gives each head's query weights a rate that falls as its key weights grow, and the reverse.
// The model's present weights count as the start.
Stabiliser quack(const GPT& model, double tau);

// Rounds q and k to FP8 just before their product. Reports fp8_saturated and fp8_flushed.
Stabiliser fp8_queries_and_keys(Fp8 format);

}  // namespace clearhead
