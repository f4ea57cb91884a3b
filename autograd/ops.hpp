// The differentiable primitives, named as in PyTorch.
#pragma once

#include "ops/binary.hpp"
#include "ops/in_place.hpp"
#include "ops/indexing.hpp"
#include "ops/layout.hpp"
#include "ops/matmul.hpp"
#include "ops/reduce.hpp"
#include "ops/unary.hpp"
