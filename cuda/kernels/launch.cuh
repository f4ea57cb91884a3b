// Starting a kernel, and choosing the type that it computes in.
#pragma once

#include <initializer_list>

#include "cuda/accounts.hpp"
#include "cuda/runtime.hpp"

namespace clearhead::gpu {

constexpr int warp_size = 32;
constexpr int block_threads = 128;

// Blocks are laid along x alone, which has room for 2³¹ − 1. The other axes end at 65,535.
struct Grid {
  int64_t blocks;
  dim3 threads;
  size_t shared_bytes = 0;
};

// For errors and profiles. The bytes that it moves are those of its arguments, unless they are
// given.
struct Label {
  Label(const char* text, double moved = -1) : name(text), bytes(moved) {}

  const char* name;
  double bytes;
};

// kernel<<<blocks, threads, shared_bytes, stream>>>(arguments...), checked.
template <class... Parameters, class... Arguments>
void launch(Label label, void (*kernel)(Parameters...), const Grid& grid,
            const Arguments&... arguments) {
  if (grid.blocks == 0) return;
  const char* name = label.name;
  const Charged charged(name, label.bytes < 0 ? total_bytes(arguments...) : label.bytes);
  check(grid.blocks <= INT32_MAX ? cudaSuccess : cudaErrorInvalidConfiguration, name);
  if (grid.shared_bytes > 0) {  // a kernel gets more than 48 KiB only if it asks
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(grid.shared_bytes)),
          name);
  }
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
  config.blockDim = grid.threads;
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = card().stream;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), name);
}

inline Grid one_thread_each(int64_t tasks) {
  if (tasks <= warp_size) return {tasks > 0 ? 1 : 0, dim3(warp_size)};
  return {divide_up(tasks, block_threads), dim3(block_threads)};
}

__device__ inline int64_t thread_number() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

inline DType widest(std::initializer_list<DType> dtypes) {
  DType result = DType::boolean;
  for (const DType dtype : dtypes) result = promote(result, dtype);
  return result;
}

// These call `body` with a zero of the type to compute in. Kernels are compiled for that type
// alone: how an array is stored is a branch that every thread takes alike, which costs little.
template <class Body>
void in_floats(std::initializer_list<DType> dtypes, const Body& body) {
  widest(dtypes) == DType::f64 ? body(double{}) : body(float{});
}

template <class Body>
void in_any_type(std::initializer_list<DType> dtypes, const Body& body) {
  is_floating(widest(dtypes)) ? in_floats(dtypes, body) : body(int64_t{});
}

}  // namespace clearhead::gpu
