#pragma once

#include "cuda/kernels/team.cuh"

namespace clearhead::gpu {

// The reduction of some of the elements. Floating sums run in f64: in f32, 2²⁴ + 1 is 2²⁴ again.
template <class T>
struct Partial {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  Wide value;
  int64_t index;  // of the largest or smallest element, or −1 when there has been none

  __device__ static Partial of_nothing() { return {0, -1}; }

  __device__ static Partial of_element(Reduction op, Wide x, int64_t index) {
    if (op == Reduction::largest_magnitude) return {x < 0 ? -x : x, index};
    return {op == Reduction::l2_norm ? x * x : x, index};
  }

  __device__ Partial joined(Reduction op, const Partial& other) const {
    if (op == Reduction::sum || op == Reduction::l2_norm) return {value + other.value, 0};
    if (index < 0 || other.index < 0) return index < 0 ? other : *this;
    const Partial early = index < other.index ? *this : other;
    const Partial late = index < other.index ? other : *this;
    // Written so that a NaN in `late` beats a number, and a tie does not.
    const bool beaten =
        op == Reduction::min ? !(late.value >= early.value) : !(late.value <= early.value);
    return beaten && !std::isnan(static_cast<double>(early.value)) ? late : early;
  }

  __device__ Partial across_team(Reduction op) const {
    return team_reduce(*this, [op](const Partial& a, const Partial& b) { return a.joined(op, b); });
  }

  __device__ void write(Reduction op, const Array& out, int64_t output) const {
    write(op, row_of(out, output / out.columns()), output % out.columns());
  }

  __device__ void write(Reduction op, const Row& row, int64_t column) const {
    if (op == Reduction::argmax) return row.set(column, index);
    if (op == Reduction::l2_norm) return row.set(column, sqrt(static_cast<double>(value)));
    row.set(column, value);
  }
};

}  // namespace clearhead::gpu
