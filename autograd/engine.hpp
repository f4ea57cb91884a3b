// Reverse-mode differentiation.
#pragma once

#include "record.hpp"

namespace clearhead {

// Sees each gradient that a node sends to one of its inputs: as the node's closure returned it,
// and as the engine delivers it, with broadcasting undone.
using EdgeObserver = std::function<void(const Node& node, size_t input, const Tensor& returned,
                                        const Tensor& delivered)>;

struct BackwardOptions {
  Tensor cotangent = {};    // dL/dy; may be left out when y has one element
  bool keep_graph = false;  // or else saved tensors are freed, and a second pass is an error
  EdgeObserver observer = {};
};

// Adds dL/dx to x.grad() for every leaf x that y depends on.
void backward(const Tensor& y, const BackwardOptions& options = {});

struct GradOptions {
  Tensor cotangent = {};
  bool keep_graph = false;
  bool create_graph = false;  // record the pass itself, for higher derivatives; keeps the graph
};

// Returns dL/dx for each x, leaf or not, and touches no x.grad(). An x that y does not depend on
// gets zeros.
Tensors grad(const Tensor& y, const Tensors& xs, const GradOptions& options = {});

}  // namespace clearhead
