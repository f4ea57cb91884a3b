// One look inside a model, as it reads one text.
#pragma once

#include "nn/gpt.hpp"

namespace clearhead {

// All on the CPU, in f32 at least.
struct Inspection {
  Tensor logits;  // [tokens, vocabulary]
  Tensor loss;    // the mean over each next token, so NaN for a text of one
  Tensor max_logit, entropy, first_token_weight;  // [layers, heads]
};

// `with_gradients` also adds the loss's gradient to each weight's grad().
Inspection inspect_model(const GPT& model, const std::vector<int64_t>& ids,
                         bool with_gradients = false);

}  // namespace clearhead
