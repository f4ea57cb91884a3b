// The scalar formulas that the CPU uses too, over the device's math library.
#pragma once

#include <cuda_runtime.h>

#include <cmath>

#include "tensor/kernel_arguments.hpp"

namespace clearhead::gpu {

using std::abs, std::floor, std::sqrt, std::exp, std::log, std::pow, std::sin, std::cos, std::tanh,
    std::erf, std::erfc, std::rint;

constexpr float infinity = INFINITY;

template <class T>
CLEARHEAD_PORTABLE T select(bool condition, T a, T b) {
  return condition ? a : b;
}

template <class T>
CLEARHEAD_PORTABLE T binade(T x) {
  return x == 0 ? x : std::scalbn(T(1), std::ilogb(x));
}

#include "tensor/formulas-inl.hpp"

// Not inlined, or each kernel would hold every formula once for each element of a pack.
template <class Op, class T, class... Others>
__device__ __noinline__ T evaluate(Op op, T x, Others... others) {
  return apply(op, x, others...);
}

}  // namespace clearhead::gpu
