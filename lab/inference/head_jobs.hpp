// What each head does with random tokens that are then repeated: A B C … A B C …
// They mean nothing, so a head that still looks at one place is following a rule.
#pragma once

#include "lab/inference/inspection.hpp"

namespace clearhead {

// Mean weights, as [layers, heads], or NaN if the model reads too few tokens to repeat any:
//   previous_token  on the token before
//   own_token       on itself
//   induction       in the repeat, on the token that followed this one last time (Olsson et al.
//   2022)
// `opening` is what the model's texts start with, if anything.
NamedTensors score_head_jobs(const GPT& model, const Window& opening);

}  // namespace clearhead
