// Where the model calls its stabilisers. With none, each of these returns its input unchanged.
// Not part of the public header.
#pragma once

#include <algorithm>

#include "nn/attention/self_attention.hpp"

namespace clearhead::hooks {

template <class Hook>
bool any(Hook Stabiliser::*hook, const AttentionCall& call) {
  return std::any_of(call.stabilisers.begin(), call.stabilisers.end(),
                     [hook](const Stabiliser& stabiliser) { return bool(stabiliser.*hook); });
}

// A module's matrices, as its forward pass should use them.
struct Weights {
  Tensor operator()(const Tensor& matrix) const;

  const Module& owner;
  const char* owners_name;  // within its block
  const AttentionCall& call;
};

void change_queries_and_keys(Tensor& q, Tensor& k, const AttentionCall& call);
Tensor values(Tensor v, const AttentionCall& call);
AttentionOptions options(AttentionOptions given, const AttentionCall& call);
composed::ScoreEdits score_edits(const AttentionCall& call);
Tensor attended(Tensor heads, const Tensor& input, const AttentionCall& call);
Tensor with_extra_losses(Tensor loss, const Tensor& logits, std::span<const Stabiliser> stabilisers,
                         Pass& pass);

}  // namespace clearhead::hooks
