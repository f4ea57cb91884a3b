// A Tensor is a cheap handle: copying one copies a pointer, and both copies are the same tensor.
// Several tensors may in turn be views of one Storage, each with its own shape and strides.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "shape.hpp"

namespace clearhead {

struct Storage {
  std::shared_ptr<void> memory;
  Device device = Device::cpu;
  // Counts writes, so that autograd can tell when a saved value has changed.
  std::atomic<uint64_t> version = 0;
  int64_t bytes = 0;
};

// Where a tensor came from: which output of which node. Only autograd/ knows what a Node is.
struct Node;
struct Edge {
  std::shared_ptr<Node> node;
  int output = 0;
};

class Tensor {
 public:
  Tensor() = default;  // undefined: stands for an absent argument, or for no gradient
  // Fresh, contiguous and not yet filled.
  Tensor(const Shape& shape, DType dtype, Device device);

  bool defined() const { return state_ != nullptr; }
  bool is(const Tensor& other) const { return state_ == other.state_; }

  const Shape& shape() const { return state().shape; }
  const Shape& strides() const { return state().strides; }
  int64_t offset() const { return state().offset; }
  DType dtype() const { return state().dtype; }
  Device device() const { return storage().device; }
  Storage& storage() const { return *state().storage; }
  int rank() const { return static_cast<int>(shape().size()); }
  int64_t size(int64_t axis) const { return shape()[resolve_axis("size", axis, rank())]; }
  int64_t numel() const { return shape().numel(); }
  bool is_contiguous() const;
  // Whether no other handle or view can see its values.
  bool is_unshared() const { return state().storage.use_count() == 1 && state_.use_count() == 1; }

  // Reading waits for the device. to_vector is row-major, from any dtype, layout or device.
  std::vector<double> to_vector() const;
  double item() const;
  std::vector<int64_t> to_indices() const;  // exact, where a double would round: past 2⁵³

  // The same storage under another layout, outside any graph. tensor/views.hpp builds on this.
  Tensor as_strided(const Shape& shape, const Shape& strides, int64_t offset) const;
  Tensor alias() const { return as_strided(shape(), strides(), offset()); }

  // Points this tensor, and so every copy of its handle, at `other`'s values. This is how a
  // parameter moves to another device while it stays the same parameter.
  void rebind(const Tensor& other) const;

  operator Array() const;  // an undefined tensor is an absent array

  // The rest is autograd's, and is defined there.
  Edge& edge() const { return state().edge; }
  bool requires_grad() const { return defined() && edge().node != nullptr; }
  const Tensor& set_requires_grad(bool wanted = true) const;
  Tensor grad() const;  // undefined until a backward pass has reached this leaf
  void set_grad(const Tensor& gradient) const;  // later passes add into it; undefined to drop it
  void zero_grad() const;
  Tensor to(DType dtype) const;
  Tensor to(Device device) const;

 private:
  struct State {
    std::shared_ptr<Storage> storage;
    Shape shape, strides;
    int64_t offset = 0;
    DType dtype = DType::f32;
    Edge edge;
  };

  State& state() const {
    if (!defined())
      refuse("this tensor is undefined: it is empty, like a gradient before backward");
    return *state_;
  }

  std::shared_ptr<State> state_;
};

using Tensors = std::vector<Tensor>;

// Undefined tensors, which stand for absent arguments, pass both checks.
void require_same_device(std::string_view op, std::initializer_list<Tensor> tensors);
void require_floating(std::string_view op, std::initializer_list<Tensor> tensors);

}  // namespace clearhead
