#include "tensor/raw.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "tensor/create.hpp"
#include "tensor/profile.hpp"

namespace clearhead::raw {
namespace {

void begin_write(const Tensor& out) {
  for (int axis = 0; axis < out.rank(); ++axis) {
    require(out.strides()[axis] != 0 || out.shape()[axis] <= 1,
            "cannot write into an expanded tensor: its elements share memory");
  }
  ++out.storage().version;
}

// A source that shares storage with `out` could be overwritten before it has been read.
Tensor source_for(const Tensor& out, const Tensor& source) {
  return expand(&source.storage() == &out.storage() ? clone(source) : source, out.shape());
}

// BLAS reads a matrix in place if one axis has stride 1 and the other steps over a whole line.
Tensor as_matrices(const Tensor& x, const Shape& batch) {
  const int64_t rows = x.size(-2);
  const int64_t columns = x.size(-1);
  const int64_t row_stride = x.strides()[x.rank() - 2];
  const int64_t column_stride = x.strides().back();
  const bool readable =
      (column_stride == 1 && row_stride >= columns) || (row_stride == 1 && column_stride >= rows);
  const Shape stretched = batch.followed_by({rows, columns});
  const Tensor matrices = readable ? x : clone(x);
  const Tensor stacked = reshape(expand(matrices, stretched), {batch.numel(), rows, columns});
  if (&stacked.storage() != &matrices.storage()) return stacked;
  // Along an axis of size 1 reshape may choose any stride, so put back those that were checked.
  const Shape& strides = matrices.strides();
  return stacked.as_strided(stacked.shape(),
                            {stacked.strides()[0], strides[x.rank() - 2], strides.back()},
                            stacked.offset());
}

Shape padded_strides(const Shape& shape, Device device) {
  if (shape.empty()) return {};
  return contiguous_strides(
      shape.with(static_cast<int>(shape.size()) - 1, backend(device).row_pitch(shape.back())));
}

// With rows as far apart as the device likes them. A GPU pads those of an odd vocabulary.
Tensor empty_padded(const Shape& shape, DType dtype, Device device) {
  const Shape strides = padded_strides(shape, device);
  if (strides == contiguous_strides(shape)) return empty(shape, dtype, device);
  return empty({shape[0] * strides[0]}, dtype, device).as_strided(shape, strides, 0);
}

void multiply_into(const Tensor& out, const Tensor& a, const Tensor& b, const Shape& batch,
                   bool accumulate) {
  Profile::count_flops(2 * static_cast<double>(out.numel()) * static_cast<double>(a.size(-1)));
  backend(a).matmul(as_matrices(a, batch), as_matrices(b, batch), accumulate,
                    reshape(out, {batch.numel(), a.size(-2), b.size(-1)}));
}

}  // namespace

void fill(const Tensor& out, double value) {
  begin_write(out);
  backend(out).fill(value, out);
}

void copy(const Tensor& out, const Tensor& source) {
  const Tensor values = source_for(out, to_device(source, out.device()));
  begin_write(out);
  backend(out).copy(values, out);
}

void update(const Tensor& out, Binary op, const Tensor& operand) {
  require_same_device("update", {out, operand});
  const Tensor values = source_for(out, operand);
  begin_write(out);
  backend(out).binary(op, out, values, out);
}

Tensor clone(const Tensor& x) {
  Tensor result = empty_like(x);
  backend(x).copy(x, result);
  return result;
}

Tensor contiguous(const Tensor& x) { return x.is_contiguous() ? x : clone(x); }

Tensor with_dense_rows(const Tensor& x) { return Array(x).column_stride() == 1 ? x : clone(x); }

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  Tensor result = empty(x.shape(), dtype, x.device());
  backend(x).copy(x, result);
  return result;
}

Tensor to_device(const Tensor& x, Device device) {
  if (x.device() == device) return x;
  const Tensor packed = contiguous(x);
  Tensor result = empty(x.shape(), x.dtype(), device);
  const int64_t bytes = x.numel() * size_of(x.dtype());
  if (device == Device::cpu) {
    backend(x).download(Array(packed).data, bytes, Array(result).data);
  } else {
    backend(device).upload(Array(packed).data, bytes, Array(result).data);
  }
  return result;
}

Tensor recycle(const Tensor& x) {
  const bool is_plain = x.is_contiguous() || x.strides() == padded_strides(x.shape(), x.device());
  return x.is_unshared() && is_plain ? x.alias() : empty_padded(x.shape(), x.dtype(), x.device());
}

Tensor empty_in_order(const Tensor& x, std::optional<DType> dtype) {
  const Shape& strides = x.strides();
  std::vector<int> inner_first(x.rank());
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  if (x.rank() > 1)  // rows stay dense
    std::stable_sort(inner_first.begin() + 1, inner_first.end(),
                     [&](int a, int b) { return strides[a] < strides[b]; });
  Shape dense = strides;
  int64_t step = 1;
  for (const int axis : inner_first) dense[axis] = std::exchange(step, step * x.shape()[axis]);
  return empty(x.shape(), dtype.value_or(x.dtype()), x.device()).as_strided(x.shape(), dense, 0);
}

std::vector<bool> chosen_axes(std::string_view op, const Axes& axes, int rank) {
  std::vector<bool> chosen(rank, axes.empty());
  for (const int64_t given : axes) {
    const int axis = resolve_axis(op, given, rank);
    require(!chosen[axis], "{}: {} names axis {} twice", op, axes, axis);
    chosen[axis] = true;
  }
  return chosen;
}

// The kernel reduces one run of neighbouring axes, so take the runs in turn, from the last.
Tensor reduce(Reduction op, const Tensor& x, const std::vector<bool>& chosen, DType result) {
  if (x.rank() == 0) return reshape(reduce(op, reshape(x, {1}), {true}, result), {});
  Tensor partial = x;
  for (int stop = x.rank(); stop > 0; --stop) {
    if (!chosen[stop - 1]) continue;
    int start = stop - 1;
    while (start > 0 && chosen[start - 1]) --start;
    Shape shape = partial.shape();
    const int64_t outer = Shape(shape.begin(), shape.begin() + start).numel();
    const int64_t length = Shape(shape.begin() + start, shape.begin() + stop).numel();
    const int64_t inner = Shape(shape.begin() + stop, shape.end()).numel();
    const Tensor reduced = empty({outer, inner}, arithmetic_dtype(result), x.device());
    backend(x).reduce(op, reshape(partial, {outer, length, inner}), reduced);
    std::fill(shape.begin() + start, shape.begin() + stop, 1);
    partial = reshape(reduced, shape);
    stop = start + 1;
  }
  return cast(partial, result);
}

Tensor matmul(const Tensor& a, const Tensor& b, DType result) {
  const auto leading = [](const Tensor& x) {
    return Shape(x.shape().begin(), x.shape().end() - 2);
  };
  const Shape batch = broadcast_shapes("matmul", leading(a), leading(b));
  const Shape shape = batch.followed_by({a.size(-2), b.size(-1)});
  if (a.numel() == 0 || b.numel() == 0) return zeros(shape, result, a.device());
  Tensor product = empty_padded(shape, result, a.device());
  multiply_into(product, a, b, batch, false);
  return product;
}

void add_matmul(const Tensor& out, const Tensor& a, const Tensor& b) {
  begin_write(out);
  if (a.numel() > 0 && b.numel() > 0) multiply_into(out, a, b, {}, true);
}

}  // namespace clearhead::raw
