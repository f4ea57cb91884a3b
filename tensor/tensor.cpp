#include "tensor/tensor.hpp"

#include <algorithm>

#include "tensor/raw.hpp"

namespace clearhead {
namespace {

// Each axis takes the view further from its offset, forwards or backwards.
bool lies_within(int64_t elements, const Shape& shape, const Shape& strides, int64_t offset) {
  int64_t first = offset, last = offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    int64_t reach = 0;
    int64_t& end = strides[axis] < 0 ? first : last;
    if (__builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) ||
        __builtin_add_overflow(end, reach, &end))
      return false;
  }
  return first >= 0 && last < elements;
}

}  // namespace

Tensor::Tensor(const Shape& shape, DType dtype, Device device) : state_(std::make_shared<State>()) {
  state_->storage = std::make_shared<Storage>();
  state_->storage->bytes = shape.numel() * size_of(dtype);
  state_->storage->memory = backend(device).allocate(state_->storage->bytes);
  state_->storage->device = device;
  state_->strides = contiguous_strides(shape);
  state_->shape = shape;
  state_->dtype = dtype;
}

bool Tensor::is_contiguous() const {
  int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape()[axis] != 1 && strides()[axis] != expected) return numel() == 0;
    expected *= shape()[axis];
  }
  return true;
}

std::vector<double> Tensor::to_vector() const {
  const Tensor packed = raw::contiguous(raw::cast(*this, DType::f64));
  std::vector<double> values(numel());
  backend(device()).download(Array(packed).data, numel() * size_of(DType::f64), values.data());
  return values;
}

std::vector<int64_t> Tensor::to_indices() const {
  require(!is_floating(dtype()), "to_indices: needs whole numbers, not {}", dtype());
  const Tensor packed = raw::contiguous(raw::cast(*this, DType::i64));
  std::vector<int64_t> values(numel());
  backend(device()).download(Array(packed).data, numel() * size_of(DType::i64), values.data());
  return values;
}

double Tensor::item() const {
  require(numel() == 1, "item: needs one element, but the shape is {}", shape());
  return to_vector()[0];
}

Tensor Tensor::as_strided(const Shape& shape, const Shape& strides, int64_t offset) const {
  const int64_t elements = storage().bytes / size_of(dtype());
  const bool is_empty = shape.numel() == 0;
  require(
      shape.size() == strides.size() && (is_empty || lies_within(elements, shape, strides, offset)),
      "as_strided: the shape {} with the strides {}, from {}, does not fit a storage of {} "
      "elements",
      shape, strides, offset, elements);
  Tensor view;
  view.state_ =
      std::make_shared<State>(State{state().storage, shape, strides, offset, dtype(), {}});
  if (is_empty) view.state_->offset = 0;  // no element, so no reason to point past the end
  return view;
}

void Tensor::rebind(const Tensor& other) const {
  require(other.shape() == shape(), "rebind: the shapes {} and {} differ", shape(), other.shape());
  Edge kept = edge();
  state() = other.state();
  edge() = std::move(kept);
}

Tensor::operator Array() const {
  if (!defined()) return {};
  Array array{.data = storage().memory.get(), .dtype = dtype(), .rank = rank()};
  array.data = array.address(offset());
  std::copy(shape().begin(), shape().end(), array.shape);
  std::copy(strides().begin(), strides().end(), array.strides);
  return array;
}

void require_same_device(std::string_view op, std::initializer_list<Tensor> tensors) {
  for (const Tensor& x : tensors) {
    if (!x.defined()) continue;
    require(x.device() == tensors.begin()->device(),
            "{}: one tensor is on {} and another on {}; move one with to(device)", op,
            tensors.begin()->device(), x.device());
  }
}

void require_floating(std::string_view op, std::initializer_list<Tensor> tensors) {
  for (const Tensor& x : tensors) {
    if (!x.defined()) continue;
    require(is_floating(x.dtype()), "{}: needs floating-point values, not {}", op, x.dtype());
  }
}

}  // namespace clearhead
