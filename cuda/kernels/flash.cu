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
  PassingTile<Width> keys, values;
  ScoreTile scores;
  WeightTile weights;
};

template <int Width>
__global__ void __launch_bounds__(flash_threads)
    flash_kernel(AttentionInputs in, Array out, SoftmaxRows rows) {
#ifdef CLEARHEAD_BF16_TENSOR_CORES
  auto& tiles = reinterpret_cast<ForwardTiles<Width>&>(shared_memory);
  const OwnedRows owned(in.q, true);
  const int64_t kv_head = owned.head / group_size(in);
  const auto line = LogitLine<float>::of_query(in, owned.batch, owned.head, owned.mine());
  load_tile(in.q, owned.batch, owned.head, owned.first, tiles.queries);

  OnlineSoftmax<float> softmax;
  Sums<Width> mixed;  // Σ e^(s − m) · v
  const int64_t end = in.key_limit(owned.first + owned_rows - 1);
  for (int64_t key = key_start(in, owned.first); key < end; key += passing_rows) {
    load_tile(in.k, owned.batch, kv_head, key, tiles.keys);
    load_tile(in.v, owned.batch, kv_head, key, tiles.values);
    __syncthreads();
    dot_products(tiles.queries, tiles.keys, tiles.scores);

    Pack<float> logits[packs_per_thread];
    float largest = -infinity;
#pragma unroll
    for (int pack = 0; pack < packs_per_thread; ++pack) {
      logits[pack] = line.at(key + my_column(pack), my_pack(tiles.scores, pack)).values;
      largest = std::fmax(largest, logits[pack].largest());
    }
    mixed.scale_rows(softmax.raise_to(team_max(largest)), tiles.scores);
#pragma unroll
    for (int pack = 0; pack < packs_per_thread; ++pack) {
      set_my_pack(tiles.weights, pack, softmax.absorb(logits[pack]));
    }
    __syncwarp();
    mixed.add_product(tiles.weights, tiles.values);
    __syncthreads();  // until every warp is done with these keys
  }

  softmax.join_team();
  mixed.write(softmax.normaliser().inverse_l, tiles.scores, owned, out);
  if (threadIdx.x == 0 && owned.mine() < in.q.shape[2]) {
    softmax.write(rows, query_number(in, owned.batch, owned.head, owned.mine()));
  }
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
