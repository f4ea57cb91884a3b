// Flash attention, forward. A block owns 64 queries, and the keys pass through its shared memory,
// so the scores never reach device memory. The softmax is kept up to date as they pass.
#include "cuda/kernels/logits.cuh"
#include "cuda/kernels/softmax.cuh"
#include "cuda/kernels/tiles.cuh"

namespace clearhead::gpu {
namespace {

template <int Width>
struct ForwardTiles {
  OwnedTile<Width> queries;
  PassingTile<Width> keys[2], values[2];
};

template <int Width>
__global__ void __launch_bounds__(flash_threads)
    flash_kernel(AttentionInputs in, Array out, SoftmaxRows rows) {
#ifdef CLEARHEAD_BF16_TENSOR_CORES
  auto& tiles = reinterpret_cast<ForwardTiles<Width>&>(shared_memory);
  const OwnedRows owned(in.q, true);
  const auto kv_head = static_cast<int>(owned.head / group_size(in));
  const LogitLine<float> lines[] = {
      LogitLine<float>::of_query(in, owned.batch, owned.head, owned.mine(0)),
      LogitLine<float>::of_query(in, owned.batch, owned.head, owned.mine(1))};
  start_loading(in.q, owned.batch, owned.head, owned.first, tiles.queries);
  wait_for_tiles();
  uint4 queries[Width / 16];
#pragma unroll
  for (int k = 0; k < Width; k += 16) queries[k / 16] = squares_of(tiles.queries)(k);

  OnlineSoftmax<float, true> softmax[2];
  Sums<Width> mixed;  // Σ e^(s − m) · v
  const PassingKeys<Width> keys(in, owned);
  const auto load = [&](int tile, int buffer) {
    start_loading(in.k, owned.batch, kv_head, keys.first_of(tile), tiles.keys[buffer]);
    start_loading(in.v, owned.batch, kv_head, keys.first_of(tile), tiles.values[buffer]);
  };
  for_each_tile(keys.tiles, load, [&](int tile, int buffer) {
#pragma unroll 1
    for (int first = 0; first < passing_rows<Width>; first += patch_columns) {
      const int key = keys.first_of(tile) + first + my_first_column();
      Patch patch =
          dot_products<Width>([&](int k) { return queries[k / 16]; }, tiles.keys[buffer], first);
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        const Pack<float> logits = lines[row].at<InPairs>(key, patch.rows[row]).values;
        const float largest =
            across_row(logits.largest(), [](float a, float b) { return std::fmax(a, b); });
        mixed.scale_row(row, softmax[row].raise_to(largest));
        patch.rows[row] = softmax[row].absorb(logits);
      }
      mixed.add_product(patch, tiles.values[buffer], first);
    }
  });

#pragma unroll
  for (int row = 0; row < 2; ++row) {
    softmax[row].join_team();
    mixed.scale_row(row, softmax[row].normaliser().inverse_l);
    if (threadIdx.x == 0 && owned.mine(row) < in.q.shape[2])
      softmax[row].write(rows, query_number(in, owned.batch, owned.head, owned.mine(row)));
  }
  mixed.write(tiles.queries, owned, out);
#endif
}

}  // namespace

// This asks about the code that would run, because a new card also runs a build for an old one.
bool has_flash_kernels() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, flash_kernel<64>), "looking for the flash kernel");
  return attributes.ptxVersion >= 80;
}

void flash_attention(const AttentionInputs& in, const Array& out, const SoftmaxRows& rows) {
  with_tile_width(in, [&]<int Width>(std::integral_constant<int, Width>) {
    launch("flash attention", flash_kernel<Width>, one_block_per_tile<ForwardTiles<Width>>(in.q),
           in, out, rows);
  });
}

}  // namespace clearhead::gpu
