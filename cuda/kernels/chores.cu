// Many small ops in one launch: a step's statistics, its logit bound, the scalars of its loss and
// its clipping. One block works down the list, and waits only where a chore needs an earlier one.
#include <algorithm>

#include "cuda/kernels/partial.cuh"
#include "cuda/tuned.hpp"

namespace clearhead::gpu {
namespace {

constexpr int chore_warps = 8, chore_threads = chore_warps * warp_size;

struct ChoreList {
  Chore chores[most_chores];
  int count;
};

struct Element {
  int i, j, k;

  __device__ int in(const Chore::Operand& x) const {
    return i * x.strides[0] + j * x.strides[1] + k * x.strides[2];
  }

  template <class T>
  __device__ T of(const Chore::Operand& x) const {
    return Array{.data = x.data, .dtype = x.dtype}.get<T>(in(x));
  }
};

template <class T>
__device__ T chore_value(const Chore& chore, Element at) {
  const auto input = [&](int which) { return at.of<T>(chore.in[which]); };
  switch (chore.kind) {
    case Chore::Kind::fill: return static_cast<T>(chore.in[0].value);
    case Chore::Kind::iota: return static_cast<T>(at.k);
    case Chore::Kind::binary: return evaluate(static_cast<Binary>(chore.op), input(0), input(1));
    case Chore::Kind::where: return input(0) == 0 ? input(2) : input(1);
    case Chore::Kind::unary:
      if constexpr (std::is_floating_point_v<T>)
        return evaluate(static_cast<Unary>(chore.op), input(0));
      break;
    case Chore::Kind::copy:
    case Chore::Kind::reduce: break;
  }
  return input(0);
}

// A thread takes a whole run if there are many, and else a warp does.
template <class T>
__device__ void reduce_chore(const Chore& chore) {
  const auto op = static_cast<Reduction>(chore.op);
  const int outputs = chore.shape[0] * chore.shape[2], team = outputs < warp_size ? warp_size : 1;
  const auto thread = static_cast<int>(threadIdx.y * warp_size + threadIdx.x);
#pragma unroll 1
  for (int output = thread / team; output < outputs; output += chore_threads / team) {
    Element at = {output / chore.shape[2], thread % team, output % chore.shape[2]};
    auto partial = Partial<T>::of_nothing();
#pragma unroll 1
    for (; at.j < chore.shape[1]; at.j += team)
      partial = partial.joined(op, Partial<T>::of_element(op, at.of<T>(chore.in[0]), at.j));
    if (team > 1) partial = partial.across_team(op);
    const Array out = {.data = chore.out.data, .dtype = chore.out.dtype};
    if (thread % team == 0)
      partial.write(op, Row{out.address(at.in(chore.out)), 1, 1, out.dtype}, 0);
  }
}

template <class T>
__device__ void do_chore(const Chore& chore) {
  if (chore.kind == Chore::Kind::reduce) return reduce_chore<T>(chore);
  const int* shape = chore.shape;
#pragma unroll 1
  for (auto n = static_cast<int>(threadIdx.y * warp_size + threadIdx.x);
       n < shape[0] * shape[1] * shape[2]; n += chore_threads) {
    const Element at = {n / shape[2] / shape[1], n / shape[2] % shape[1], n % shape[2]};
    Array{.data = chore.out.data, .dtype = chore.out.dtype}.set(at.in(chore.out),
                                                                chore_value<T>(chore, at));
  }
}

__global__ void __launch_bounds__(chore_threads, 1)
    chores_kernel(const __grid_constant__ ChoreList list) {
#pragma unroll 1
  for (int i = 0; i < list.count; ++i) {
    const Chore& chore = list.chores[i];
    if (chore.waits) __syncthreads();
    if (chore.arithmetic == DType::f32) {
      do_chore<float>(chore);
    } else if (chore.arithmetic == DType::f64) {
      do_chore<double>(chore);
    } else {
      do_chore<int64_t>(chore);
    }
  }
}

}  // namespace

void run_chores(std::span<const Chore> chores, double bytes) {
  ChoreList list{};
  std::copy(chores.begin(), chores.end(), list.chores);
  list.count = static_cast<int>(chores.size());
  launch({"chores", bytes}, chores_kernel, {1, dim3(warp_size, chore_warps)}, list);
}

}  // namespace clearhead::gpu
