// The sum of a matrix's rows, tuned: the gradient of a bias or a gain. In reduce.cu a thread walks
// down one column, and so loads two or four bytes at a time. Here it walks down eight.
#include <algorithm>

#include "cuda/cuda.hpp"
#include "cuda/kernels/stream.cuh"
#include "cuda/memory.hpp"
#include "cuda/tuned.hpp"

namespace clearhead::gpu {
namespace {

// A block is 8 packs wide, which is whole cache lines, and takes 16 rows at a time.
constexpr unsigned packs_across = 8, rows_at_once = block_threads / packs_across;
constexpr unsigned columns_across = packs_across * pack_size<float>;

struct Bands {
  unsigned rows, columns, pitch, height;  // a band is `height` rows
  Divisor blocks_across;
};

// Row i of `sums` is the sum of the rows in band i.
template <class Stored>
__global__ void stream_sum_kernel(Bands bands, const Stored* x, float* sums) {
  const unsigned band = blockIdx.x / bands.blocks_across;
  const unsigned first = blockIdx.x % bands.blocks_across * columns_across;
  const unsigned mine = threadIdx.x * pack_size<float>;
  const unsigned end =
      first + mine < bands.columns ? minimum(bands.rows, (band + 1) * bands.height) : 0;
  Pack<float> sum = 0;
#pragma unroll 4
  for (unsigned row = band * bands.height + threadIdx.y; row < end; row += rows_at_once)
    sum = sum + load_pack(x + (row * bands.pitch + first + mine));

  __shared__ float of_thread[rows_at_once][columns_across];
#pragma unroll
  for (int i = 0; i < pack_size<float>; ++i) of_thread[threadIdx.y][mine + i] = sum[i];
  __syncthreads();
  const unsigned column = threadIdx.y * packs_across + threadIdx.x;
  if (column >= columns_across || first + column >= bands.columns) return;
  float total = 0;
#pragma unroll
  for (const auto& row : of_thread) total += row[column];
  sums[band * bands.columns + first + column] = total;
}

}  // namespace

// A tall matrix is cut into bands, and the bands' sums are then summed in the same way.
bool sum_columns(const Array& x, const Array& out) {
  if (!tuned() || x.shape[0] != 1 || x.shape[1] == 0 || !can_stream(x) || out.dtype != DType::f32 ||
      out.column_stride() != 1)
    return false;
  constexpr int64_t least_height = 256, most_bands = 256;
  const int64_t rows = x.shape[1], columns = x.shape[2];
  const int64_t height = std::max(least_height, divide_up(rows, most_bands));
  const int64_t count = divide_up(rows, height), across = divide_up(columns, columns_across);
  const Scratch partial = count > 1 ? Scratch(DType::f32, {1, count, columns}) : Scratch();
  const Array& sums = count > 1 ? partial.array : out;
  const Bands bands = {static_cast<unsigned>(rows), static_cast<unsigned>(columns),
                       static_cast<unsigned>(x.strides[1]), static_cast<unsigned>(height),
                       Divisor(across)};
  as_stored(x.dtype, [&]<class S>(S) {
    launch({"column sums", total_bytes(x, sums)}, stream_sum_kernel<S>,
           {count * across, dim3(packs_across, rows_at_once)}, bands, static_cast<const S*>(x.data),
           static_cast<float*>(sums.data));
  });
  return count == 1 || sum_columns(sums, out);
}

}  // namespace clearhead::gpu
