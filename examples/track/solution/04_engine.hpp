// Stage 4: the autograd engine
#pragma once

#include "03_matmul.hpp"

namespace mine {

struct Node;
using Tensor = std::shared_ptr<Node>;
// From the gradient of an op's result to those of its inputs, in order.
using Backward = std::function<std::vector<Array>(const Array& dy)>;

struct Node {
  Array value;
  std::vector<Tensor> inputs;  // none for a leaf
  Backward backward;
  Array grad;  // it has no storage until a gradient arrives
};

inline Tensor record(Array value, std::vector<Tensor> inputs, Backward backward) {
  return std::make_shared<Node>(Node{std::move(value), std::move(inputs), std::move(backward), {}});
}

inline Tensor leaf(Array value) { return record(std::move(value), {}, {}); }

// Each node that y depends on, once, and after all of its inputs. A graph may be too deep for
// recursion.
std::vector<Tensor> topological_order(const Tensor& y) {
  std::vector<Tensor> order;
  std::unordered_set<Node*> seen = {y.get()};
  std::vector<std::pair<Tensor, size_t>> path = {{y, 0}};  // with the next input to visit
  while (!path.empty()) {
    const auto [node, next] = path.back();
    ++path.back().second;
    if (next == node->inputs.size()) {
      order.push_back(node);
      path.pop_back();
    } else if (seen.insert(node->inputs[next].get()).second) {
      path.emplace_back(node->inputs[next], 0);
    }
  }
  return order;
}

// Adds to the grad of every leaf that y depends on, and undoes any broadcasting on the way. It also
// empties each op's inputs and backward, so that freeing a long chain needs no recursion either.
void backward(const Tensor& y, const Array& dy) {
  const auto deliver = [](Node& node, const Array& gradient) {
    const Array fitted = sum_to(gradient, node.value.shape);
    node.grad = node.grad.storage ? node.grad + fitted : fitted;
  };
  const std::vector<Tensor> order = topological_order(y);
  deliver(*y, dy);
  for (auto place = order.rbegin(); place != order.rend(); ++place) {
    Node& node = **place;
    if (node.inputs.empty()) continue;
    const std::vector<Array> gradients = node.backward(node.grad);
    for (size_t i = 0; i < node.inputs.size(); ++i) deliver(*node.inputs[i], gradients[i]);
    node = {node.value, {}, {}, {}};
  }
}

inline Tensor operator+(const Tensor& a, const Tensor& b) {
  return record(a->value + b->value, {a, b}, [](const Array& dy) { return std::vector{dy, dy}; });
}

Tensor operator*(const Tensor& a, const Tensor& b) {
  return record(a->value * b->value, {a, b}, [a = a->value, b = b->value](const Array& dy) {
    return std::vector{dy * b, dy * a};
  });
}

}  // namespace mine
