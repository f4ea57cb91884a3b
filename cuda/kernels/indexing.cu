// Kernels that read or write at positions which another array holds. Where several values go to
// one place, atomicAdd would add them in whatever order the threads arrived, and the rounding would
// differ from run to run. Instead each place has one owner, which adds them in a fixed order.
#include <algorithm>

#include "cuda/backend.hpp"
#include "cuda/kernels/bad_index.cuh"
#include "cuda/kernels/team.cuh"
#include "cuda/memory.hpp"

namespace clearhead::gpu {
namespace {

template <class T>
__global__ void gather_kernel(Array x, Array index, Array out, BadIndex* report) {
  if (thread_number() >= out.numel()) return;
  const int64_t row = thread_number() / out.columns(), column = thread_number() % out.columns();
  const auto position = row_of(index, row).get<int64_t>(column);
  const bool valid = in_range(position, x.columns(), IndexingOp::gather, report);
  row_of(out, row).set(column, valid ? row_of(x, row).get<T>(position) : T(0));
}

// Thread t of a row's team owns the positions that leave t when divided by the size of the team.
template <class T>
__global__ void scatter_add_kernel(Array x, Array index, Array out, BadIndex* report) {
  const int64_t row = team_number();
  if (row >= x.rows()) return;
  const Row values = row_of(x, row), positions = row_of(index, row), totals = row_of(out, row);
#pragma unroll 1
  for (int64_t i = 0; i < values.size; ++i) {
    const auto position = positions.get<int64_t>(i);
    if (!in_range(position, totals.size, IndexingOp::scatter_add, report)) continue;
    if (position % blockDim.x != threadIdx.x) continue;
    totals.set(position, totals.get<T>(position) + values.get<T>(i));
  }
}

template <class T>
__global__ void embedding_kernel(Array table, Array ids, Array y, BadIndex* report) {
  const MyPack<T> mine(y);
  if (!mine.exists) return;
  const auto id = row_of(ids, 0).get<int64_t>(mine.row);
  const bool valid = in_range(id, table.shape[0], IndexingOp::embedding, report);
  mine.store(y, valid ? row_of(table, id).load(mine.column, T(0)) : Pack<T>(0));
}

constexpr int embedding_warps = 4;

// The sum of dy's pack at `column` over this warp's share of the tokens from `first` on that equal
// `id`. The lanes test 32 tokens at once, and a vote tells them all which ones matched.
template <class T>
__device__ Pack<T> sum_of_uses(const Row& tokens, int64_t first, int64_t id, const Array& dy,
                               int64_t column) {
  Pack<T> total = T(0);
  constexpr int step = embedding_warps * warp_size;
  for (int64_t start = first + int64_t{threadIdx.y} * warp_size; start < tokens.size;
       start += step) {
    const int64_t mine = start + threadIdx.x;
    unsigned matches = __ballot_sync(~0U, mine < tokens.size && tokens.get<int64_t>(mine) == id);
    for (; matches != 0; matches &= matches - 1) {  // from the lowest set bit up
      const int64_t use = start + __ffs(static_cast<int>(matches)) - 1;
      total = total + row_of(dy, use).load<T>(column);
    }
  }
  return total;
}

// A block for each token. That of an id's first use owns the id's row, and the others leave.
template <class T>
__global__ void embedding_backward_kernel(Array ids, Array dy, Array dtable, BadIndex* report) {
  const Row tokens = row_of(ids, 0);
  const int64_t first = blockIdx.x;
  const auto id = tokens.get<int64_t>(first);
  if (!in_range(id, dtable.shape[0], IndexingOp::embedding, report)) return;
  bool used_before = false;
  constexpr int threads = embedding_warps * warp_size;
  for (int64_t i = threadIdx.y * warp_size + threadIdx.x; i < first && !used_before; i += threads) {
    used_before = tokens.get<int64_t>(i) == id;
  }
  if (__syncthreads_or(used_before) != 0) return;

  __shared__ Pack<T> of_warp[embedding_warps][warp_size];
  const Row totals = row_of(dtable, id);
  for (int64_t start = 0; start < totals.size; start += warp_size * pack_size<T>) {
    const int64_t column = start + int64_t{threadIdx.x} * pack_size<T>;
    of_warp[threadIdx.y][threadIdx.x] = sum_of_uses<T>(tokens, first, id, dy, column);
    __syncthreads();
    if (threadIdx.y == 0) {
      Pack<T> total = totals.load<T>(column);
      for (const auto& lanes : of_warp) total = total + lanes[threadIdx.x];
      totals.store(column, total);
    }
    __syncthreads();
  }
}

}  // namespace

void CudaBackend::gather(const Array& x, const Array& index, const Array& out) {
  in_any_type({x.dtype, out.dtype}, [&]<class T>(T) {
    launch({"gather", total_bytes(index, out, out)}, gather_kernel<T>, one_thread_each(out.numel()),
           x, index, out, card().bad_index);
  });
}

void CudaBackend::scatter_add(const Array& x, const Array& index, const Array& out) {
  in_any_type({x.dtype, out.dtype}, [&]<class T>(T) {
    launch("scatter_add", scatter_add_kernel<T>, one_team_per_row<T>(x), x, index, out,
           card().bad_index);
  });
}

void CudaBackend::embedding(const Array& table, const Array& ids, const Array& y) {
  in_floats({table.dtype, y.dtype}, [&]<class T>(T) {
    launch({"embedding", total_bytes(ids, y, y)}, embedding_kernel<T>, one_thread_per_pack<T>(y),
           table, ids, y, card().bad_index);
  });
}

void CudaBackend::embedding_backward(const Array& ids, const Array& dy, const Array& dtable) {
  if (dtable.dtype == DType::bf16) {  // round once, at the end
    const Scratch wide(DType::f32, {dtable.shape[0], dtable.shape[1]});
    embedding_backward(ids, dy, wide.array);
    return copy(wide.array, dtable);
  }
  fill(0, dtable);
  // Every token is compared with every other of its launch, so a launch takes only so many.
  constexpr int64_t most_tokens = 4096;
  for (int64_t first = 0; first < ids.shape[0]; first += most_tokens) {
    const int64_t count = std::min(most_tokens, ids.shape[0] - first);
    in_floats({dy.dtype, dtable.dtype}, [&]<class T>(T) {
      launch({"embedding_backward", 3 * bytes_of(dy.narrow(0, first, count))},
             embedding_backward_kernel<T>, {count, dim3(warp_size, embedding_warps)},
             ids.narrow(0, first, count), dy.narrow(0, first, count), dtable, card().bad_index);
    });
  }
}

}  // namespace clearhead::gpu
