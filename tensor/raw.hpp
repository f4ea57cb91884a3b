// Kernels applied to tensors, with no graph. Ops and optimizers are built from these.
#pragma once

#include <optional>

#include "tensor/backend.hpp"
#include "tensor/views.hpp"

namespace clearhead {

inline Backend& backend(const Tensor& x) { return backend(x.device()); }

}  // namespace clearhead

namespace clearhead::raw {

// These write into `out`, and advance its version. Sources are broadcast and converted to fit.
void fill(const Tensor& out, double value);
void copy(const Tensor& out, const Tensor& source);  // from any device
void update(const Tensor& out, Binary op, const Tensor& operand);

// A contiguous copy. The others copy only when they must.
Tensor clone(const Tensor& x);
Tensor contiguous(const Tensor& x);
Tensor with_dense_rows(const Tensor& x);  // stride 1 along the last axis
Tensor cast(const Tensor& x, DType dtype);
Tensor to_device(const Tensor& x, Device device);

// Room for a result of x's shape and dtype: x's own memory, if the caller has the only handle on it
// and is done with it. That spares memory, and what has just been read is quick to write.
Tensor recycle(const Tensor& x);
// Room for a result of x's shape, with dense rows that lie in the order of x's. So a kernel walks
// through both together, and undoing a transpose leaves it contiguous.
Tensor empty_in_order(const Tensor& x, std::optional<DType> dtype = {});

// Marks the axes that a list names. The empty list names them all.
std::vector<bool> chosen_axes(std::string_view op, const Axes& axes, int rank);
// The reduced axes stay, with size 1.
Tensor reduce(Reduction op, const Tensor& x, const std::vector<bool>& chosen, DType result);

// [..., m, k] by [..., k, n], with the leading axes broadcast. Transposes cost no copy.
Tensor matmul(const Tensor& a, const Tensor& b, DType result);
// out += a · b, for matrices and a contiguous `out`.
void add_matmul(const Tensor& out, const Tensor& a, const Tensor& b);

}  // namespace clearhead::raw
