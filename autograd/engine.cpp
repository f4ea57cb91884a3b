#include "autograd/engine.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "autograd/anomaly.hpp"
#include "autograd/node.hpp"
#include "autograd/ops.hpp"
#include "tensor/create.hpp"
#include "tensor/profile.hpp"
#include "tensor/raw.hpp"

namespace clearhead {
namespace {

using NodePointer = std::shared_ptr<Node>;
using Locks = std::vector<std::unique_lock<std::recursive_mutex>>;

Tensors restore_all(const std::vector<SavedTensor>& saved, const NodePointer& node) {
  Tensors values;
  for (const SavedTensor& x : saved) values.push_back(x.restore(node));
  return values;
}

// Reruns the op as its twin, on fresh aliases, so that the inner pass stops at this op's inputs.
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

void add_to_leaf(Node& leaf, const Tensor& gradient) {
  const std::lock_guard lock(leaf.grad_mutex);
  leaf.has_had_gradient = true;
  if (leaf.grad.defined()) return raw::update(leaf.grad, Binary::add, gradient);
  leaf.grad = raw::clone(gradient);
}

// One sweep from a result back to some targets or, if there are none, to all the leaves.
class BackwardPass {
 public:
  BackwardPass(const Tensor& y, const Tensors& targets, const GradOptions& options,
               EdgeObserver observer = {})
      : options_(options), observer_(std::move(observer)) {
    for (const Tensor& x : targets) targets_.insert(x.edge().node.get());
    plan(y.edge().node);
  }

  // Youngest first: every consumer of a node is younger than it, and so has already run.
  void run(const Edge& start, const Tensor& cotangent) {
    const GradMode mode(options_.create_graph);
    deliver(start, cotangent);
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step)
      run_node(step->first, step->second);
  }

  Tensor gradient_of(const Tensor& x) {
    const Tensor& total = total_for(x.edge());
    return total.defined() ? total : zeros_like(x);
  }

 private:
  // Lists the nodes to run, oldest first, and checks them all before any gradient is touched.
  void plan(const NodePointer& root) {
    std::set<const Node*> leads_to_target = targets_;
    for (const NodePointer& node : ancestors(root)) {
      Needs needs;
      for (const Node::Input& input : node->inputs) {
        const Node* source = input.edge.node.get();
        needs.wanted.push_back(source != nullptr &&
                               (targets_.empty() || leads_to_target.contains(source)));
      }
      if (std::count(needs.wanted.begin(), needs.wanted.end(), true) == 0) continue;
      check_can_run(*node);
      if (!targets_.empty()) leads_to_target.insert(node.get());
      steps_.emplace_back(node, std::move(needs));
    }
  }

  // Oldest first, and none older than the oldest target, since those could not lead to one.
  std::vector<NodePointer> ancestors(const NodePointer& root) const {
    uint64_t oldest = targets_.empty() ? 0 : root->birth;
    for (const Node* target : targets_) oldest = std::min(oldest, target->birth);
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

  bool uses_twin(const Node& node) const { return options_.create_graph && node.twin; }

  void check_can_run(const Node& node) const {
    require(node.backward != nullptr,
            "backward: an earlier pass through {} freed the graph; give that pass keep_graph",
            node.name);
    for (const SavedTensor& x : uses_twin(node) ? node.twin_inputs : node.saved) {
      require(!x.was_overwritten(),
              "backward: a tensor that {} saved has since been overwritten, so its gradient would "
              "be wrong; run backward before an optimizer step or any other write",
              node.name);
    }
  }

  void run_node(const NodePointer& node, Needs& needs) {
    if (node->recomputation) node->recomputation->run_again();
    const ProfiledAs one_op(node->name, ", backward");
    Tensors dys;
    for (const TensorType& type : node->outputs) {
      const Tensor& total = total_for({node, static_cast<int>(dys.size())});
      require(!total.defined() || dys.empty() || !uses_twin(*node),
              "grad: {} has several results, and its twin gives only the first; for create_graph, "
              "give it no twin, and write its backward in differentiable ops",
              node->name);
      dys.push_back(total.defined() ? total : zeros(type.shape, type.dtype, type.device));
    }
    if (!targets_.contains(node.get())) totals_.erase(node.get());

    Locks locks;
    for (const Node::Input& input : node->inputs)
      needs.running_totals.push_back(running_total(input.edge, locks));
    const Tensors gradients = differentiate(node, dys, needs);
    locks.clear();
    require(gradients.size() == needs.size(), "{}: its backward gave {} gradients for {} inputs",
            node->name, gradients.size(), needs.size());
    for (size_t i = 0; i < needs.size(); ++i) {
      if (!needs[i] || !gradients[i].defined()) continue;
      check_gradient(*node, gradients[i]);
      const Tensor fitted = fit_to_input(gradients[i], *node, i);
      if (observer_) observer_(*node, i, gradients[i], fitted);
      deliver(node->inputs[i].edge, fitted);
    }
  }

  // Not on offer when something has to see each gradient by itself, or another thread has it.
  Tensor running_total(const Edge& edge, Locks& locks) const {
    if (!edge.node || !edge.node->is_leaf() || !targets_.empty() || observer_ ||
        detecting_anomalies())
      return {};
    Node& leaf = *edge.node;
    if (!locks.emplace_back(leaf.grad_mutex, std::try_to_lock) || !leaf.grad.defined()) return {};
    leaf.has_had_gradient = true;
    return leaf.grad.is_contiguous() ? leaf.grad : Tensor();
  }

  Tensors differentiate(const NodePointer& node, const Tensors& dys, const Needs& needs) const {
    const DetectAnomaly judged_by_its_results(false);
    if (uses_twin(*node)) return differentiate_twin(node, dys[0], needs);
    const Tensors saved = restore_all(node->saved, node);
    if (options_.keep_graph || options_.create_graph) return node->backward(dys, saved, needs);
    // Releasing the node first leaves its closure free to recycle what it saved.
    const Backward backward = std::move(node->backward);
    node->release();
    return backward(dys, saved, needs);
  }

  // A value that was used several times gets the sum of the gradients from each use.
  void deliver(const Edge& edge, const Tensor& gradient) {
    if (targets_.empty() && edge.node->is_leaf()) return add_to_leaf(*edge.node, gradient);
    Tensor& total = total_for(edge);
    total = total.defined() ? total + gradient : gradient;
  }

  Tensor& total_for(const Edge& edge) {
    Tensors& totals = totals_[edge.node.get()];
    totals.resize(std::max<size_t>(edge.node->outputs.size(), 1));
    return totals[edge.output];
  }

  GradOptions options_;
  EdgeObserver observer_;
  std::set<const Node*> targets_;
  std::vector<std::pair<NodePointer, Needs>> steps_;
  std::map<const Node*, Tensors> totals_;  // for each output, the gradient that has arrived so far
};

Tensor starting_gradient(std::string_view op, const Tensor& y, const Tensor& cotangent) {
  require(y.requires_grad(),
          "{}: the result depends on no tensor that requires a gradient, or was made under NoGrad",
          op);
  if (!cotangent.defined()) {
    require(y.numel() == 1, "{}: the result has the shape {}; sum it, or give a cotangent", op,
            y.shape());
    return ones_like(y);
  }
  require(cotangent.shape() == y.shape(), "{}: the cotangent is {}, but the result is {}", op,
          cotangent.shape(), y.shape());
  return cotangent.to(y.dtype()).to(y.device());
}

}  // namespace

void backward(const Tensor& y, const BackwardOptions& options) {
  const Tensor cotangent = starting_gradient("backward", y, options.cotangent);
  BackwardPass(y, {}, {.keep_graph = options.keep_graph}, options.observer)
      .run(y.edge(), cotangent);
}

Tensors grad(const Tensor& y, const Tensors& xs, const GradOptions& options) {
  const GradMode mode(options.create_graph);
  const Tensor cotangent = starting_gradient("grad", y, options.cotangent);
  if (xs.empty()) return {};
  for (size_t i = 0; i < xs.size(); ++i) {
    require(xs[i].requires_grad(), "grad: input {} does not require a gradient", i);
  }
  BackwardPass pass(y, xs, options);
  pass.run(y.edge(), cotangent);
  Tensors gradients;
  for (const Tensor& x : xs) {
    const Tensor gradient = contiguous(pass.gradient_of(x));
    gradients.push_back(options.create_graph ? gradient : detach(gradient));
  }
  return gradients;
}

}  // namespace clearhead
