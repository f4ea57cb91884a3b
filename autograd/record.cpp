#include "autograd/record.hpp"

#include <algorithm>

#include "autograd/anomaly.hpp"
#include "autograd/node.hpp"
#include "tensor/profile.hpp"

namespace clearhead {
namespace {

thread_local bool recording = true;

TensorType type_of(const Tensor& x) { return {x.shape(), x.dtype(), x.device()}; }

}  // namespace

bool grad_enabled() { return recording; }

GradMode::GradMode(bool enabled) : previous_(std::exchange(recording, enabled)) {}
GradMode::~GradMode() { recording = previous_; }

Tensors record_many(std::string_view name, const Tensors& results, const Tensors& inputs,
                    const Tensors& saved, Backward backward, Twin twin) {
  Profile::end_op(name);
  check_results(name, results, inputs);
  if (!recording ||
      std::none_of(inputs.begin(), inputs.end(), std::mem_fn(&Tensor::requires_grad))) {
    return results;
  }
  const std::shared_ptr<Node> node = Node::make(name);
  node->module = watched_module();
  node->backward = std::move(backward);
  node->twin = std::move(twin);
  for (const Tensor& x : inputs) {
    node->inputs.push_back(x.requires_grad() ? Node::Input{x.edge(), type_of(x)} : Node::Input{});
    if (node->twin) node->twin_inputs.emplace_back(x, Tensors{});
  }
  for (const Tensor& x : saved) node->saved.emplace_back(x, results);
  Recomputation::note(node);

  Tensors recorded;
  for (const Tensor& y : results) {
    const int output = static_cast<int>(recorded.size());
    node->outputs.push_back(type_of(y));
    recorded.push_back(detach(y));
    if (is_floating(y.dtype())) recorded.back().edge() = {node, output};
  }
  return recorded;
}

}  // namespace clearhead
