// What an answer to an exercise includes. docs/api.md lists the ops that it can call.
#pragma once

#include <clearhead/core.hpp>
#include <cmath>

namespace ch = clearhead;
using ch::Tensor;
using ch::Tensors;

// Stands for a tensor that is yours to work out.
inline Tensor todo() { return {}; }
