#pragma once

#include "autograd/engine.hpp"
#include "lab/claims/claims.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead::experiments {

// logits.cpp
Finding logits_follow_weight_norms(Bench& bench);
Finding logits_are_bounded(Bench& bench);
Finding entropy_cannot_collapse(Bench& bench);
Finding order_is_a_detail(Bench& bench);
Finding absorption_is_prevented(Bench& bench);

// gradients.cpp
Finding saturation_stops_gradients(Bench& bench);
Finding cosine_is_less_stable(Bench& bench);
Finding changing_winner_spikes(Bench& bench);

// precision.cpp
Finding fp8_needs_qk_norm(Bench& bench);
Finding bf16_overflows(Bench& bench);
// The same experiment, for any format.
using Rounding = std::function<Tensor(const Tensor&)>;
Finding overflow_in(Bench& bench, const Rounding& round);

// training.cpp
Finding higher_rates_work(Bench& bench);
Finding warmup_and_clipping_suffice(Bench& bench);
Finding collapsed_heads_pick_sinks(Bench& bench);

constexpr double high_rate = 0.1;

inline double largest(const Tensor& x) { return amax(abs(x)).item(); }

}  // namespace clearhead::experiments
