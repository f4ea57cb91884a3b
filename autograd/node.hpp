// The graph. Each op that touches a tensor which requires a gradient leaves a Node behind.
#pragma once

#include <mutex>

#include "autograd/record.hpp"
#include "tensor/random.hpp"

namespace clearhead {

// A value that a node keeps for its backward pass.
class SavedTensor {
 public:
  SavedTensor(const Tensor& x, const Tensors& results);

  bool was_overwritten() const { return value_.defined() && value_.storage().version != version_; }
  // The value, back in its place in the graph, so that a gradient made from it has a gradient too.
  Tensor restore(const std::shared_ptr<Node>& owner) const;

  // For a recomputation, which lets go of the value and later computes it again.
  void forget() { value_ = {}; }
  void recall(const SavedTensor& again) { value_ = again.value_; }

 private:
  Tensor value_;
  Edge edge_;
  bool is_result_ = false;  // then the edge is left empty: a node that owned itself would never die
  uint64_t version_ = 0;
};

struct TensorType {
  Shape shape;
  DType dtype;
  Device device;

  bool operator==(const TensorType&) const = default;
};

// What the nodes that were made inside one call of recompute() share.
class Recomputation : public std::enable_shared_from_this<Recomputation> {
 public:
  using Function = std::function<Tensor(const Tensors&)>;
  Recomputation(Function function, const Tensors& inputs);

  // The function's result, from nodes that have forgotten what they saved.
  Tensor compute();
  // Gives it back to them. Only the first call has anything to do.
  void run_again();

  static void note(const std::shared_ptr<Node>& node);  // told of each node that an op makes

 private:
  Function function_;
  std::vector<SavedTensor> inputs_;
  KeySequence keys_ = key_sequence();
  std::vector<std::weak_ptr<Node>> nodes_;
};

struct Node {
  struct Input {
    Edge edge;  // empty if this input needs no gradient
    TensorType type;
  };

  static std::shared_ptr<Node> make(std::string_view name);

  bool is_leaf() const { return inputs.empty(); }
  void release();

  std::string name;
  std::string module;  // kept only while anomalies are being detected

  uint64_t birth = 0;  // counts up, so a node is always younger than its inputs
  std::vector<Input> inputs;
  std::vector<TensorType> outputs;

  Backward backward;  // empty once released
  std::vector<SavedTensor> saved;
  Twin twin;
  std::vector<SavedTensor> twin_inputs;
  std::shared_ptr<Recomputation> recomputation;  // if those have to be computed again

  // Leaves only. An optimizer gives a leaf room for a gradient before it has had one.
  Tensor grad;
  bool has_had_gradient = false;
  std::recursive_mutex grad_mutex;  // for backward passes on several threads

  Node* next_to_destroy = nullptr;
};

}  // namespace clearhead
