// Each op is recorded with its axes kept, so that dy broadcasts against x; a reshape drops them.
#include "autograd/ops/reduce.hpp"

#include "autograd/ops.hpp"
#include "autograd/record.hpp"
#include "tensor/raw.hpp"

namespace clearhead {
namespace {

struct ReducedAxes {
  ReducedAxes(std::string_view op, const Tensor& x, const Axes& axes)
      // As in PyTorch, a 0-d tensor accepts the axis 0 or −1.
      : chosen(raw::chosen_axes(op, axes, std::max(x.rank(), 1))) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (chosen[axis]) {
        count *= x.shape()[axis];
      } else {
        remaining.push_back(x.shape()[axis]);
      }
    }
  }

  Tensor finish(const Tensor& y, bool keep) const { return keep ? y : reshape(y, remaining); }

  std::vector<bool> chosen;
  Shape remaining;
  int64_t count = 1;  // of the elements behind each result
};

Tensor extreme(std::string_view name, Reduction op, const Tensor& x, const Axes& axes, bool keep) {
  const ReducedAxes reduced(name, x, axes);
  require(reduced.count > 0, "{}: there are no elements to choose from in {}", name, x.shape());
  const Tensor y =
      raw::reduce(op, x, reduced.chosen, op == Reduction::argmax ? DType::i64 : x.dtype());
  const auto share_among_winners = [axes](const Tensor& dy, const Tensor& x, const Tensor& y) {
    const Tensor winners = x == y;
    return dy / sum(winners, axes, keep_dims) * winners;
  };
  return reduced.finish(record(name, y, {x}, save(x, y), share_among_winners), keep);
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, bool keep) {
  const ReducedAxes reduced("sum", x, axes);
  const Tensor y = raw::reduce(Reduction::sum, x, reduced.chosen, promote(x.dtype(), DType::i64));
  const auto spread = [shape = x.shape()](const Tensor& dy) { return expand(dy, shape); };
  return reduced.finish(record("sum", y, {x}, save(), spread), keep);
}

Tensor mean(const Tensor& x, const Axes& axes, bool keep) {
  const int64_t count = ReducedAxes("mean", x, axes).count;
  if (x.dtype() == DType::bf16)
    return mean(x.to(DType::f32), axes, keep).to(x.dtype());  // rounded once
  return sum(x, axes, keep) / count;
}

Tensor l2_norm(const Tensor& x, const Axes& axes, bool keep) {
  require_floating("norm", {x});
  const ReducedAxes reduced("norm", x, axes);
  const Tensor y = raw::reduce(Reduction::l2_norm, x, reduced.chosen, x.dtype());
  const auto along_x = [](const Tensor& dy, const Tensor& x, const Tensor& y) {
    return x * (dy / where(y == 0, 1, y));
  };
  return reduced.finish(record("norm", y, {x}, save(x, y), along_x), keep);
}

// ln Σ eˣ = m + ln Σ e^(x − m) for any constant m. With the maximum, nothing overflows.
Tensor logsumexp(const Tensor& x, const Axes& axes, bool keep) {
  const ReducedAxes reduced("logsumexp", x, axes);
  if (x.dtype() == DType::bf16) return logsumexp(x.to(DType::f32), axes, keep).to(x.dtype());
  if (reduced.count == 0) return log(sum(x, axes, keep));
  const Tensor largest = amax(detach(x), axes, keep_dims);
  const Tensor shift = where(isfinite(largest), largest, 0);
  return reduced.finish(shift + log(sum(exp(x - shift), axes, keep_dims)), keep);
}

Tensor amax(const Tensor& x, const Axes& axes, bool keep) {
  return extreme("amax", Reduction::max, x, axes, keep);
}

Tensor amin(const Tensor& x, const Axes& axes, bool keep) {
  return extreme("amin", Reduction::min, x, axes, keep);
}

Tensor argmax(const Tensor& x, int64_t axis, bool keep) {
  return extreme("argmax", Reduction::argmax, detach(x), {axis}, keep);
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  require(broadcasts_to(shape, x.shape()), "sum_to: {} does not broadcast to {}", shape, x.shape());
  const int64_t added = x.rank() - std::ssize(shape);
  Axes stretched;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis < added || shape[axis - added] != x.shape()[axis]) stretched.push_back(axis);
  }
  return reshape(sum(x, stretched, keep_dims), shape);
}

}  // namespace clearhead
