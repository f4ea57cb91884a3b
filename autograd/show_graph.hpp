// Two ways to see a graph. Both number its nodes from 1, in the order in which they were made.
// `names` gives tensors a name to show instead: to_graphviz(y, {{"x", x}, {"w", w}}).
#pragma once

#include "../tensor/safetensors.hpp"
#include "engine.hpp"

namespace clearhead {

// The graph behind y in Graphviz's DOT language, with each op, its dtype and its shape.
// A graph keeps only the values that backward will need. Those are shown, as are y, the named
// tensors and the leaves' gradients, if they have at most 12 elements.
std::string to_graphviz(const Tensor& y, const NamedTensors& names = {});

// Runs backward(y, options) and describes it: each node in its turn, the gradient that it has
// received, and what it sends along each edge. A large gradient is shown by its shape and norm.
std::string trace_backward(const Tensor& y, const NamedTensors& names = {},
                           BackwardOptions options = {});

}  // namespace clearhead
