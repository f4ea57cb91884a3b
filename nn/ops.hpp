// The fused ops. Each runs as one kernel, has a hand-written backward kernel with its derivation
// above it, and has a twin of the same name in `composed`: the same op in a few primitives.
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
