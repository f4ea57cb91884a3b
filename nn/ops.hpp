// The fused ops. Each one's file climbs four rungs: its formula; a plain forward pass in
// `composed`, called its twin; a plain backward pass in `by_hand`; and the op itself, which is one
// kernel each way. docs/gradients.md has the derivations.
#pragma once

#include "../autograd/ops.hpp"
#include "ops/attention.hpp"
#include "ops/dropout.hpp"
#include "ops/embedding.hpp"
#include "ops/linear.hpp"
#include "ops/norm.hpp"
#include "ops/rope.hpp"
#include "ops/softmax.hpp"
#include "ops/swiglu.hpp"

namespace clearhead::by_hand {
// False in a course's handout, where the plain backwards are the exercises' answers, and refuse.
constexpr bool is_included = true;
}  // namespace clearhead::by_hand
