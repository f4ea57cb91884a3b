#include "autograd/recompute.hpp"

#include "autograd/node.hpp"
#include "tensor/replaced.hpp"

namespace clearhead {
namespace {

using NodeList = std::vector<std::shared_ptr<Node>>;

thread_local NodeList* nodes_made = nullptr;

void require_unchanged(const SavedTensor& x) {
  require(!x.was_overwritten(),
          "recompute: a tensor that it read has since been overwritten, so it cannot be run again");
}

std::pair<Tensor, NodeList> run_and_list_nodes(const Recomputation::Function& function,
                                               const std::vector<SavedTensor>& saved) {
  Tensors inputs;
  for (const SavedTensor& x : saved) {
    require_unchanged(x);
    inputs.push_back(x.restore(nullptr));
  }
  NodeList nodes;
  const Replaced listening(nodes_made, &nodes);
  return {function(inputs), nodes};
}

void require_same_ops(bool are_same) {
  require(are_same, "recompute: the function did other ops when it was run again");
}

void recall_all(std::vector<SavedTensor>& forgotten, const std::vector<SavedTensor>& again) {
  require_same_ops(forgotten.size() == again.size());
  for (size_t i = 0; i < again.size(); ++i) {
    forgotten[i].recall(again[i]);
    require_unchanged(forgotten[i]);
  }
}

}  // namespace

Recomputation::Recomputation(Function function, const Tensors& inputs)
    : function_(std::move(function)) {
  for (const Tensor& x : inputs) inputs_.emplace_back(x, Tensors{});
}

void Recomputation::note(const std::shared_ptr<Node>& node) {
  if (nodes_made != nullptr) nodes_made->push_back(node);
}

Tensor Recomputation::compute() {
  const auto [result, nodes] = run_and_list_nodes(function_, inputs_);
  for (const std::shared_ptr<Node>& node : nodes) {
    for (SavedTensor& x : node->saved) x.forget();
    for (SavedTensor& x : node->twin_inputs) x.forget();
    node->recomputation = shared_from_this();
    nodes_.push_back(node);
  }
  return result;
}

// The second run makes a second graph, whose saved values move to the first, node for node.
void Recomputation::run_again() {
  if (nodes_.empty()) return;
  const GradMode recording(true);
  const Replaced same_keys(key_sequence(), keys_);
  const NodeList again = run_and_list_nodes(function_, inputs_).second;
  require_same_ops(again.size() == nodes_.size());
  for (size_t i = 0; i < again.size(); ++i) {
    const std::shared_ptr<Node> node = nodes_[i].lock();
    if (!node || !node->recomputation) continue;
    require_same_ops(node->name == again[i]->name && node->outputs == again[i]->outputs);
    recall_all(node->saved, again[i]->saved);
    recall_all(node->twin_inputs, again[i]->twin_inputs);
  }
  nodes_.clear();
  inputs_.clear();
}

Tensor recompute(const std::function<Tensor(const Tensors&)>& f, const Tensors& inputs) {
  return grad_enabled() ? std::make_shared<Recomputation>(f, inputs)->compute() : f(inputs);
}

}  // namespace clearhead
