#include "autograd/sweep.hpp"

#include <algorithm>
#include <map>

#include "autograd/anomaly.hpp"
#include "autograd/ops.hpp"
#include "tensor/create.hpp"
#include "tensor/profile.hpp"

namespace clearhead {
namespace {

using Locks = std::vector<std::unique_lock<std::recursive_mutex>>;

Tensors restore_all(const std::vector<SavedTensor>& saved, const NodePointer& node) {
  Tensors values;
  for (const SavedTensor& x : saved) values.push_back(x.restore(node));
  return values;
}

// Reruns the op as its reference implementation, on fresh aliases, so that the inner pass stops at
// this op's inputs.
Tensors differentiate_twin(const NodePointer& node, const Tensor& dy, const Needs& needs) {
  Tensors inputs = restore_all(node->twin_inputs, node);
  Tensors wanted;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!needs[i]) continue;
    inputs[i] = record("alias", inputs[i], {inputs[i]}, save(), [](const Tensor& d) { return d; });
    wanted.push_back(inputs[i]);
  }
  const Tensors found = grad(node->twin(inputs), wanted, {.cotangent = dy, .create_graph = true});
  Tensors gradients(inputs.size());
  for (size_t i = 0, next = 0; i < inputs.size(); ++i) {
    if (needs[i]) gradients[i] = found[next++];
  }
  return gradients;
}

// An input that was broadcast was used many times, so its gradient is the sum over those uses.
Tensor fit_to_input(const Tensor& gradient, const Node& node, size_t input) {
  const TensorType& type = node.inputs[input].type;
  require(broadcasts_to(type.shape, gradient.shape()),
          "{}: its backward gave the shape {} for input {}, which has the shape {}", node.name,
          gradient.shape(), input, type.shape);
  return sum_to(gradient, type.shape).to(type.dtype).to(type.device);
}

bool uses_twin(const Node& node, const SweepRequest& request) {
  return request.options.create_graph && node.twin;
}

// Oldest first, and none older than the oldest target, since those could not lead to one.
std::vector<NodePointer> ancestors(const NodePointer& root, const std::set<const Node*>& targets) {
  uint64_t oldest = targets.empty() ? 0 : root->birth;
  for (const Node* target : targets) oldest = std::min(oldest, target->birth);
  std::vector<NodePointer> youngest_first;
  std::map<uint64_t, NodePointer, std::greater<>> frontier = {{root->birth, root}};
  while (!frontier.empty() && frontier.begin()->first >= oldest) {
    youngest_first.push_back(frontier.begin()->second);
    frontier.erase(frontier.begin());
    for (const Node::Input& input : youngest_first.back()->inputs) {
      if (input.edge.node) frontier.emplace(input.edge.node->birth, input.edge.node);
    }
  }
  return {youngest_first.rbegin(), youngest_first.rend()};
}

void check_can_run(const Node& node, const SweepRequest& request) {
  require(node.backward != nullptr,
          "backward: an earlier pass through {} freed the graph; give that pass keep_graph",
          node.name);
  for (const SavedTensor& x : uses_twin(node, request) ? node.twin_inputs : node.saved) {
    require(!x.was_overwritten(),
            "backward: a tensor that {} saved has since been overwritten, so its gradient would "
            "be wrong; run backward before an optimizer step or any other write",
            node.name);
  }
}

// A leaf's gradient so far, to which a kernel may add directly. It is undefined when something has
// to see each gradient by itself, or when another thread holds the leaf.
Tensor running_total(const Edge& edge, const SweepRequest& request, Locks& locks) {
  if (!edge.node || !edge.node->is_leaf() || !request.targets.empty() || request.observer ||
      detecting_anomalies())
    return {};
  Node& leaf = *edge.node;
  if (!locks.emplace_back(leaf.grad_mutex, std::try_to_lock) || !leaf.grad.defined()) return {};
  leaf.has_had_gradient = true;
  return leaf.grad.is_contiguous() ? leaf.grad : Tensor();
}

Tensors differentiate(const NodePointer& node, const Tensors& dys, const Needs& needs,
                      const SweepRequest& request) {
  const DetectAnomaly checks_off(false);  // the gradients that it returns are checked instead
  if (uses_twin(*node, request)) return differentiate_twin(node, dys[0], needs);
  const Tensors saved = restore_all(node->saved, node);
  if (request.options.keep_graph || request.options.create_graph)
    return node->backward(dys, saved, needs);
  // Releasing the node first leaves its closure free to recycle what it saved.
  const Backward backward = std::move(node->backward);
  node->release();
  return backward(dys, saved, needs);
}

}  // namespace

std::vector<SweepStep> plan_sweep(const NodePointer& root, const SweepRequest& request) {
  const std::set<const Node*>& targets = request.targets;
  std::set<const Node*> leads_to_target = targets;
  std::vector<SweepStep> steps;
  for (const NodePointer& node : ancestors(root, targets)) {
    Needs needs;
    for (const Node::Input& input : node->inputs) {
      const Node* source = input.edge.node.get();
      needs.wanted.push_back(source != nullptr &&
                             (targets.empty() || leads_to_target.contains(source)));
    }
    if (std::count(needs.wanted.begin(), needs.wanted.end(), true) == 0) continue;
    check_can_run(*node, request);
    if (!targets.empty()) leads_to_target.insert(node.get());
    steps.push_back({node, std::move(needs)});
  }
  std::reverse(steps.begin(), steps.end());
  return steps;
}

Tensors input_gradients(SweepStep& step, Tensors output_gradients, const SweepRequest& request) {
  const NodePointer& node = step.node;
  Needs& needs = step.needs;
  if (node->recomputation) node->recomputation->run_again();
  const ProfiledAs one_op(node->name, ", backward");
  for (size_t i = 0; i < node->outputs.size(); ++i) {
    const TensorType& type = node->outputs[i];
    require(!output_gradients[i].defined() || i == 0 || !uses_twin(*node, request),
            "grad: {} has several results, and its twin gives only the first; for create_graph, "
            "give it no twin, and write its backward in differentiable ops",
            node->name);
    if (!output_gradients[i].defined())
      output_gradients[i] = zeros(type.shape, type.dtype, type.device);
  }

  Locks locks;
  for (const Node::Input& input : node->inputs)
    needs.running_totals.push_back(running_total(input.edge, request, locks));
  Tensors gradients = differentiate(node, output_gradients, needs, request);
  locks.clear();
  require(gradients.size() == needs.size(), "{}: its backward gave {} gradients for {} inputs",
          node->name, gradients.size(), needs.size());
  for (size_t i = 0; i < needs.size(); ++i) {
    const Tensor returned = std::exchange(gradients[i], {});
    if (!needs[i] || !returned.defined()) continue;
    check_gradient(*node, returned);
    gradients[i] = fit_to_input(returned, *node, i);
    if (request.observer) request.observer(*node, i, returned, gradients[i]);
  }
  return gradients;
}

}  // namespace clearhead
