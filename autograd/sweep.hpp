// The parts of a backward pass that surround the sweep in engine.cpp. This header is not public.
#pragma once

#include <set>

#include "autograd/engine.hpp"
#include "autograd/node.hpp"

namespace clearhead {

using NodePointer = std::shared_ptr<Node>;

struct SweepRequest {
  std::set<const Node*> targets;  // empty to add to the grad() of every leaf
  GradOptions options;
  EdgeObserver observer = {};
};

// A node to run, and which of its inputs need a gradient.
struct SweepStep {
  NodePointer node;
  Needs needs;
};

// Lists the nodes between `root` and the targets, youngest first. It checks them all, so that a
// pass which cannot finish changes no gradient.
std::vector<SweepStep> plan_sweep(const NodePointer& root, const SweepRequest& request);

// From the gradients of a node's outputs to those of its inputs, each in its input's shape and
// dtype. An undefined gradient stands for zeros, and for one that was added straight to its leaf.
Tensors input_gradients(SweepStep& step, Tensors output_gradients, const SweepRequest& request);

}  // namespace clearhead
