// What a pass measures besides attention's own statistics. Not part of the public header.
#pragma once

#include "nn/attention/self_attention.hpp"

namespace clearhead::probes {

// For each head: q_norm, k_norm, qk_cosine, row_spread, first_token_weight and, under a soft-cap,
// max_logit_before_cap.
void report_attention(const Tensor& q, const Tensor& k, const AttentionCall& call);
// residual_square, the mean square of the stream that leaves a block. Roots would not add up over a
// batch's parts.
void report_stream(const Tensor& x, const Site& site);
// log_z, the mean logarithm of the output softmax's denominator.
void report_log_z(const Tensor& logits, const Tensor& targets, const Tensor& loss, Pass& pass);

}  // namespace clearhead::probes
