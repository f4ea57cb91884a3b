// Flash attention, backward. With P worked out again from q, k, m and l, and D = dO · O for each
// query:   dP = dO Vᵀ,   dS = P · (dP − D),   dQ = dS K,   dK = dSᵀ Q,   dV = Pᵀ dO.
//
// dQ is a sum over keys, and dK and dV are sums over queries. One kernel could make all three only
// with atomic adds, in no fixed order. So one kernel owns queries, and another owns keys.
#include "cuda/kernels/logits.cuh"
#include "cuda/kernels/softmax.cuh"
#include "cuda/kernels/tiles.cuh"
#include "cuda/memory.hpp"

namespace clearhead::gpu {
namespace {

// All that the gradient needs to know of a query's row.
struct QuerySummary {
  Normaliser<float> weight;
  float expected;  // D
};

__global__ void summarise_queries_kernel(Array out, Array dout, SoftmaxRows rows,
                                         QuerySummary* summaries) {
  const int64_t number = team_number();
  if (number >= out.rows()) return;
  const Row o = row_of(out, number), d = row_of(dout, number);
  const auto expected = sum_over_row<float>(
      o.size, [&](int64_t column) { return o.load<float>(column) * d.load<float>(column); });
  if (threadIdx.x == 0) summaries[number] = {Normaliser<float>::of(rows, number), expected};
}

// The two kernels mirror each other. One side is (Q, dO) and the other is (K, V): the products of
// their firsts are the scores, and those of their seconds are dP.
template <int Width>
struct BackwardTiles {
  Pair<OwnedTile<Width>> owned;
  Pair<PassingTile<Width>> passing;
  ScoreTile scores, dweights;
  WeightTile weights, dscores;
  QuerySummary summaries[passing_rows];  // of the passing rows, when they are queries
};

#ifdef CLEARHEAD_BF16_TENSOR_CORES

__device__ QuerySummary summary_of(const AttentionInputs& in, const QuerySummary* summaries,
                                   int64_t batch, int64_t head, int64_t query) {
  return query < in.q.shape[2] ? summaries[query_number(in, batch, head, query)] : QuerySummary{};
}

// Fills `weights` and `dscores` for the passing rows, which start at `first`. summary_at(j)
// belongs to the query where this thread's owned row meets passing row j.
template <int Width, class SummaryAt>
__device__ void weights_and_dscores(BackwardTiles<Width>& tiles, const LogitLine<float>& line,
                                    int64_t first, const SummaryAt& summary_at) {
  dot_products(tiles.owned.first, tiles.passing.first, tiles.scores);
  dot_products(tiles.owned.second, tiles.passing.second, tiles.dweights);
#pragma unroll 1
  for (int pack = 0; pack < packs_per_thread; ++pack) {
    const int column = my_column(pack);
    const Logits<float> logits = line.at(first + column, my_pack(tiles.scores, pack));
    const auto p =
        Pack<float>::of([&](int i) { return summary_at(column + i).weight(logits.values[i]); });
    const auto expected = Pack<float>::of([&](int i) { return summary_at(column + i).expected; });
    const Pack<float> dp = my_pack(tiles.dweights, pack), ds = p * (dp - expected) * logits.slopes;
    set_my_pack(tiles.weights, pack, p);
    set_my_pack(tiles.dscores, pack, ds);
  }
  __syncwarp();
}

#endif

template <int Width>
__global__ void __launch_bounds__(flash_threads)
    flash_dq_kernel(AttentionInputs in, QuerySummary* summaries, Array dout, Array dq) {
#ifdef CLEARHEAD_BF16_TENSOR_CORES
  auto& tiles = reinterpret_cast<BackwardTiles<Width>&>(shared_memory);
  const OwnedRows owned(in.q, true);
  const int64_t batch = owned.batch, kv_head = owned.head / group_size(in);
  const auto line = LogitLine<float>::of_query(in, batch, owned.head, owned.mine());
  QuerySummary summary = summary_of(in, summaries, batch, owned.head, owned.mine());
  load_tile(in.q, batch, owned.head, owned.first, tiles.owned.first);
  load_tile(dout, batch, owned.head, owned.first, tiles.owned.second);

  const auto for_each_tile_of_keys = [&](const auto& work) {
    const int64_t end = in.key_limit(owned.first + owned_rows - 1);
    for (int64_t key = key_start(in, owned.first); key < end; key += passing_rows) {
      load_tile(in.k, batch, kv_head, key, tiles.passing.first);
      load_tile(in.v, batch, kv_head, key, tiles.passing.second);
      __syncthreads();
      work(key);
      __syncthreads();  // until every warp is done with these keys
    }
  };

  bool any_saturated = false;  // the whole block finds the same: see is_saturated
  for (int64_t query = owned.first; query < owned.first + owned_rows && query < in.q.shape[2];
       ++query)
    any_saturated |= is_saturated(
        DType::bf16, summaries[query_number(in, batch, owned.head, query)].weight.inverse_l);
  if (any_saturated) {
    float share = 0;
    for_each_tile_of_keys([&](int64_t key) {
      dot_products(tiles.owned.first, tiles.passing.first, tiles.scores);
      dot_products(tiles.owned.second, tiles.passing.second, tiles.dweights);
#pragma unroll 1
      for (int pack = 0; pack < packs_per_thread; ++pack) {
        const Pack<float> p =
            summary.weight(line.at(key + my_column(pack), my_pack(tiles.scores, pack)).values);
        share += (p * my_pack(tiles.dweights, pack)).sum();
      }
    });
    const float expected = team_sum(share);
    if (is_saturated(DType::bf16, summary.weight.inverse_l)) {
      summary.expected = expected;
      if (threadIdx.x == 0)
        summaries[query_number(in, batch, owned.head, owned.mine())].expected = expected;
    }
  }

  Sums<Width> dqueries;
  for_each_tile_of_keys([&](int64_t key) {
    weights_and_dscores(tiles, line, key, [&](int /*j*/) { return summary; });
    dqueries.add_product(tiles.dscores, tiles.passing.first);
  });
  dqueries.write(1, tiles.scores, owned, dq);
#endif
}

// The queries of every head that reads this key head pass by in turn.
template <int Width>
__global__ void __launch_bounds__(flash_threads)
    flash_dkv_kernel(AttentionInputs in, const QuerySummary* summaries, Array dout, Array dk,
                     Array dv) {
#ifdef CLEARHEAD_BF16_TENSOR_CORES
  auto& tiles = reinterpret_cast<BackwardTiles<Width>&>(shared_memory);
  const OwnedRows owned(in.k, false);
  const int64_t batch = owned.batch, group = group_size(in);
  load_tile(in.k, batch, owned.head, owned.first, tiles.owned.first);
  load_tile(in.v, batch, owned.head, owned.first, tiles.owned.second);

  Sums<Width> dkeys, dvalues;
  const int64_t start = in.causal ? maximum(owned.first - in.causal_offset, int64_t{0}) : 0;
  const int64_t end = query_limit(in, owned.first + owned_rows - 1);
  for (int64_t head = owned.head * group; head < (owned.head + 1) * group; ++head) {
    const auto line = LogitLine<float>::of_key(in, batch, head, owned.mine());
    for (int64_t query = start; query < end; query += passing_rows) {
      load_tile(in.q, batch, head, query, tiles.passing.first);
      load_tile(dout, batch, head, query, tiles.passing.second);
      if (threadIdx.x == 0 && threadIdx.y < passing_rows) {
        tiles.summaries[threadIdx.y] = summary_of(in, summaries, batch, head, query + threadIdx.y);
      }
      __syncthreads();
      weights_and_dscores(tiles, line, query, [&](int j) { return tiles.summaries[j]; });
      dkeys.add_product(tiles.dscores, tiles.passing.first);
      dvalues.add_product(tiles.weights, tiles.passing.second);
      __syncthreads();  // until every warp is done with these queries
    }
  }
  dkeys.write(1, tiles.scores, owned, dk);
  dvalues.write(1, tiles.scores, owned, dv);
#endif
}

}  // namespace

void flash_attention_backward(const AttentionInputs& in, const Array& out, const SoftmaxRows& rows,
                              const Array& dout, const Array& dq, const Array& dk,
                              const Array& dv) {
  const char* name = "flash attention_backward";
  const Scratch room(DType::f32, {out.rows(), sizeof(QuerySummary) / sizeof(float)});
  auto* summaries = static_cast<QuerySummary*>(room.array.data);
  launch(name, summarise_queries_kernel, one_team_per_row<float>(out), out, dout, rows, summaries);
  with_tile_width(in, [&]<int Width>(std::integral_constant<int, Width>) {
    using Tiles = BackwardTiles<Width>;
    launch(name, flash_dq_kernel<Width>, one_block_per_tile<Tiles>(in.q), in, summaries, dout, dq);
    launch(name, flash_dkv_kernel<Width>, one_block_per_tile<Tiles>(in.k), in, summaries, dout, dk,
           dv);
  });
}

}  // namespace clearhead::gpu
