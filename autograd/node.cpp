#include "autograd/node.hpp"

#include <algorithm>
#include <atomic>

#include "tensor/raw.hpp"

namespace clearhead {
namespace {

// Deleting a node drops its inputs, which drop theirs: a long chain would overflow the stack.
// So nodes that die during another's deletion wait on a list, and the outermost call loops.
void destroy(Node* node) {
  thread_local Node* waiting = nullptr;
  thread_local bool looping = false;
  node->next_to_destroy = std::exchange(waiting, node);
  if (std::exchange(looping, true)) return;
  while (waiting != nullptr) delete std::exchange(waiting, waiting->next_to_destroy);
  looping = false;
}

}  // namespace

std::shared_ptr<Node> Node::make(std::string_view name) {
  static std::atomic<uint64_t> births = 0;
  std::shared_ptr<Node> node(new Node, destroy);
  node->name = name;
  node->birth = births++;
  return node;
}

void Node::release() {
  backward = nullptr;
  twin = nullptr;
  saved.clear();
  twin_inputs.clear();
  recomputation = nullptr;
}

SavedTensor::SavedTensor(const Tensor& x, const Tensors& results) {
  if (!x.defined()) return;
  value_ = x.alias();
  version_ = x.storage().version;
  const auto result =
      std::find_if(results.begin(), results.end(), [&](const Tensor& y) { return y.is(x); });
  is_result_ = result != results.end() && !x.requires_grad();
  edge_ = is_result_ ? Edge{nullptr, static_cast<int>(result - results.begin())} : x.edge();
}

Tensor SavedTensor::restore(const std::shared_ptr<Node>& owner) const {
  if (!value_.defined()) return {};
  Tensor x = value_.alias();
  x.edge() = is_result_ ? Edge{owner, edge_.output} : edge_;
  return x;
}

const Tensor& Tensor::set_requires_grad(bool wanted) const {
  if (wanted == requires_grad()) return *this;
  if (wanted) {
    require_floating("set_requires_grad", {*this});
    edge() = {Node::make("leaf"), 0};
  } else {
    require(edge().node->is_leaf(),
            "set_requires_grad: this tensor was made by {}; detach() gives one with no history",
            edge().node->name);
    edge() = {};
  }
  return *this;
}

Tensor Tensor::grad() const {
  if (!requires_grad()) return {};
  require(edge().node->is_leaf(),
          "grad: only leaves keep a gradient, and this tensor was made by {}; use grad(y, {{x}})",
          edge().node->name);
  return edge().node->grad;
}

void Tensor::set_grad(const Tensor& gradient) const {
  require(requires_grad() && edge().node->is_leaf(), "set_grad: only a leaf keeps a gradient");
  require(!gradient.defined() || (gradient.shape() == shape() && gradient.dtype() == dtype() &&
                                  gradient.device() == device()),
          "set_grad: the gradient must be {} {} on {}, like its tensor", dtype(), shape(),
          device());
  edge().node->has_had_gradient = gradient.defined();
  edge().node->grad = gradient.defined() ? detach(gradient) : Tensor();
}

void Tensor::zero_grad() const {
  if (const Tensor gradient = grad(); gradient.defined()) raw::fill(gradient, 0);
}

}  // namespace clearhead
