#include "autograd/engine.hpp"

#include <map>

#include "autograd/ops.hpp"
#include "autograd/sweep.hpp"
#include "tensor/create.hpp"
#include "tensor/profile.hpp"
#include "tensor/raw.hpp"

namespace clearhead {
namespace {

// For each output of each node, the gradient that has arrived so far.
using Totals = std::map<const Node*, Tensors>;

Tensors& totals_of(const Node& node, Totals& totals) {
  return totals.try_emplace(&node, std::max<size_t>(node.outputs.size(), 1)).first->second;
}

void add_to_leaf(Node& leaf, const Tensor& gradient) {
  const std::lock_guard lock(leaf.grad_mutex);
  leaf.has_had_gradient = true;
  if (leaf.grad.defined()) return raw::update(leaf.grad, Binary::add, gradient);
  leaf.grad = raw::clone(gradient);
}

// Reverse mode. Nodes run youngest first, so all of a node's consumers have run before it does.
Totals sweep_back(const Edge& start, const Tensor& cotangent, const SweepRequest& request) {
  std::vector<SweepStep> steps = plan_sweep(start.node, request);
  const GradMode mode(request.options.create_graph);
  Totals totals;
  // A value that was used several times gets the sum of the gradients from each use.
  const auto deliver = [&](const Edge& edge, const Tensor& gradient) {
    const ProfiledAs one_op("summing gradients");
    if (request.targets.empty() && edge.node->is_leaf()) return add_to_leaf(*edge.node, gradient);
    Tensor& total = totals_of(*edge.node, totals)[edge.output];
    total = total.defined() ? total + gradient : gradient;
  };
  deliver(start, cotangent);
  for (SweepStep& step : steps) {
    const Node& node = *step.node;
    Tensors arrived = totals_of(node, totals);
    if (!request.targets.contains(&node)) totals.erase(&node);
    const Tensors gradients = input_gradients(step, std::move(arrived), request);
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i].defined()) deliver(node.inputs[i].edge, gradients[i]);
    }
  }
  return totals;
}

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
  SweepRequest request;
  request.options.keep_graph = options.keep_graph;
  request.observer = options.observer;
  sweep_back(y.edge(), cotangent, request);
}

Tensors grad(const Tensor& y, const Tensors& xs, const GradOptions& options) {
  const GradMode mode(options.create_graph);
  const Tensor cotangent = starting_gradient("grad", y, options.cotangent);
  if (xs.empty()) return {};
  SweepRequest request = {{}, options};
  for (size_t i = 0; i < xs.size(); ++i) {
    require(xs[i].requires_grad(), "grad: input {} does not require a gradient", i);
    request.targets.insert(xs[i].edge().node.get());
  }
  Totals totals = sweep_back(y.edge(), cotangent, request);
  Tensors gradients;
  for (const Tensor& x : xs) {
    const Tensor total = totals_of(*x.edge().node, totals)[x.edge().output];
    const Tensor gradient = total.defined() ? contiguous(total) : zeros_like(x);
    gradients.push_back(options.create_graph ? gradient : detach(gradient));
  }
  return gradients;
}

}  // namespace clearhead
