// Attention in tiles of a few queries by 64 keys, so that no queries × keys matrix ever exists.
// nn/ops/attention.cpp derives both passes.
//
// A tile of logits is held transposed, with one row for each key. Then each SIMD lane is one
// query, and the softmax's maxima and sums run down the rows with no sums across lanes.

constexpr int64_t tile_queries = std::max<int64_t>(Tile<float>::panel, 16);
constexpr int64_t tile_keys = 64;

template <class T>
struct alignas(cache_line) PerQuery : std::array<T, tile_queries> {};

// What the two passes share: one key head, one tile of queries, and the logits between them.
template <class T>
struct LogitTiles {
  using V = Vector<T>;

  explicit LogitTiles(const AttentionInputs& inputs)
      : in(inputs),
        heads(in.q.shape[1]),
        group(heads / in.k.shape[1]),
        query_count(in.q.shape[2]),
        key_count(in.k.shape[2]),
        key_size(in.k.shape[3]),
        value_size(in.v.shape[3]),
        keys(key_count, key_size),
        values(key_count, value_size),
        queries(tile_queries, key_size),
        queries_t(key_size, tile_queries),
        mask(tile_keys, tile_queries),
        logits(tile_keys, tile_queries) {
    std::iota(lane_numbers.begin(), lane_numbers.end(), 0);
  }

  void read_keys_and_values(int64_t batch, int64_t kv_head) {
    keys.read(in.k[batch][kv_head]);
    values.read(in.v[batch][kv_head]);
  }

  void read_queries(int64_t batch, int64_t head, int64_t first) {
    sample = batch;
    query_head = head;
    first_query = first;
    rows = std::min(tile_queries, query_count - first);
    queries.read(tile_of(in.q), static_cast<T>(in.scale));
    queries_t.read_transposed(queries, rows, key_size);
  }

  // The current queries' part of a [batch, heads, queries, …] array.
  Array tile_of(const Array& x) const {
    return {start_of(x), x.dtype, 2, {rows, x.shape[3]}, {x.strides[2], x.strides[3]}};
  }
  T* tile_of_rows(const Array& x) const { return static_cast<T*>(start_of(x)); }
  void* start_of(const Array& x) const {
    return x.address(sample * x.strides[0] + query_head * x.strides[1] +
                     first_query * x.strides[2]);
  }

  // The keys outside these are hidden from the whole tile, and are skipped.
  int64_t key_start() const { return in.first_key(first_query); }
  int64_t key_limit() const { return in.key_limit(first_query + rows - 1); }

  // Fills `logits`. With a soft-cap, `cap_slopes` receives its derivative.
  void compute(int64_t first_key, int64_t count, const Tile<T>* cap_slopes) {
    multiply(keys.from_row(first_key), queries_t.row(0), logits.row(0), count, key_size,
             tile_queries, false);
    if (in.softcap > 0) cap(count, cap_slopes);
    if (in.mask.present()) apply_mask(first_key, count);
    if (in.causal) hide_the_future(first_key, count);
    if (in.window > 0) hide_the_distant_past(first_key, count);
  }

  void cap(int64_t count, const Tile<T>* slopes) {
    const V limit = in.softcap, inverse = 1 / in.softcap;
    T* s = logits.row(0);
    for_lanes<T>(count * tile_queries, [&](auto at) {
      const V t = tanh(at(s) * inverse);
      at.put(s, t * limit);
      if (slopes) at.put(slopes->row(0), V(1) - t * t);
    });
  }

  void apply_mask(int64_t first_key, int64_t count) {
    mask.read(tile_of(in.mask).narrow(1, first_key, count).transposed());
    const bool is_boolean = in.mask.dtype == DType::boolean;
    T* s = logits.row(0);
    for_lanes<T>(count * tile_queries, [&](auto at) {
      const V entry = at(mask.row(0));
      at.put(s, is_boolean ? select(entry == V(0), V(-infinity), at(s)) : at(s) + entry);
    });
  }

  void hide_the_future(int64_t first_key, int64_t count) {
    const int64_t seen_by_all = first_query + in.causal_offset + 1 - first_key;
    for (int64_t key = std::max<int64_t>(seen_by_all, 0); key < count; ++key) {
      const int64_t first_seeing = key + 1 - seen_by_all;
      T* s = logits.row(key);
      for_lanes<T>(tile_queries, [&](auto at) {
        const auto too_early = at(lane_numbers.data()) < V(static_cast<T>(first_seeing));
        at.put(s, select(too_early, V(-infinity), at(s)));
      });
    }
  }

  void hide_the_distant_past(int64_t first_key, int64_t count) {
    for (int64_t key = 0; key < count; ++key) {
      const int64_t first_blind = first_key + key - in.causal_offset - first_query + in.window;
      if (first_blind >= tile_queries) break;
      T* s = logits.row(key);
      for_lanes<T>(tile_queries, [&](auto at) {
        const auto still_sees = at(lane_numbers.data()) < V(static_cast<T>(first_blind));
        at.put(s, select(still_sees, at(s), V(-infinity)));
      });
    }
  }

  const AttentionInputs& in;
  int64_t heads, group, query_count, key_count, key_size, value_size;
  Tile<T> keys, values, queries, queries_t, mask, logits;  // `queries` include the scale
  PerQuery<T> lane_numbers{};
  int64_t sample = 0, query_head = 0, first_query = 0, rows = 0;
};

// Softmax over keys that arrive a tile at a time. It keeps m, l = Σ e^(s − m) and, for the
// entropy, u = Σ e^(s − m) · (s − m). When m rises by δ, every earlier term shrinks by e^(−δ).
template <class T>
struct OnlineSoftmax {
  PerQuery<T> m{}, l{}, u{}, shrink{};

  OnlineSoftmax() { m.fill(-infinity); }

  // Turns each logit into e^(s − m).
  void absorb(const Tile<T>& logits, int64_t count) {
    using V = Vector<T>;
    for_lanes<T>(tile_queries, [&](auto at) {
      V largest = at(m.data());
      for (int64_t key = 0; key < count; ++key) largest = fmax(largest, at(logits.row(key)));
      const V shift = softmax_shift(largest);
      // e^(−1000) is 0 already; stopping there keeps 0 · −∞ out of u.
      const auto below_max = [&](V s) { return select(s - shift < V(-1000), V(-1000), s - shift); };
      const V drop = below_max(at(m.data())), factor = exp(drop);
      V sum = 0, weighted = 0;
      for (int64_t key = 0; key < count; ++key) {
        const V z = below_max(at(logits.row(key))), e = exp(z);
        at.put(logits.row(key), e);
        sum = sum + e;
        weighted = fma(e, z, weighted);
      }
      at.put(u.data(), factor * (at(u.data()) + drop * at(l.data())) + weighted);
      at.put(l.data(), factor * at(l.data()) + sum);
      // A NaN that the maximum lost has reached the sum.
      const V total = at(l.data());
      at.put(m.data(), select(largest < V(infinity), largest + (total - total), largest));
      at.put(shrink.data(), factor);
    });
  }

  T entropy(int64_t i) const { return l[i] == 0 ? 0 : std::log(l[i]) - u[i] / l[i]; }
};

template <class T>
void attend_tile(LogitTiles<T>& tiles, const Tile<T>& mixed, const Array& out,
                 const SoftmaxRows& kept) {
  OnlineSoftmax<T> softmax;
  prefetch_rows(tiles.tile_of(out));
  mixed.clear(tiles.rows);
  for (int64_t key = tiles.key_start(); key < tiles.key_limit(); key += tile_keys) {
    const int64_t count = std::min(tile_keys, tiles.key_limit() - key);
    tiles.compute(key, count, nullptr);
    softmax.absorb(tiles.logits, count);
    for (int64_t i = 0; key > 0 && i < tiles.rows; ++i) {
      if (softmax.shrink[i] != 1) mixed.scale_row(i, softmax.shrink[i]);
    }
    multiply(tiles.logits.transposed(), tiles.values.row(key), mixed.row(0), tiles.rows, count,
             mixed.width(), true);
  }
  for (int64_t i = 0; i < tiles.rows; ++i) mixed.scale_row(i, softmax_normaliser(softmax.l[i]));
  mixed.write(tiles.tile_of(out));
  std::copy_n(softmax.m.begin(), tiles.rows, tiles.tile_of_rows(kept.max));
  std::copy_n(softmax.l.begin(), tiles.rows, tiles.tile_of_rows(kept.sum));
  if (!kept.entropy.present()) return;
  T* entropy = tiles.tile_of_rows(kept.entropy);
  for (int64_t i = 0; i < tiles.rows; ++i) entropy[i] = softmax.entropy(i);
}

template <class T>
void attention_kernel(const AttentionInputs& in, const Array& out, const SoftmaxRows& kept) {
  const int64_t work_per_head = (in.q.shape[2] + tile_queries) * in.k.shape[2];
  parallel_for(in.q.shape[0] * in.q.shape[1], work_per_head, [&](int64_t first, int64_t last) {
    LogitTiles<T> tiles(in);
    const Tile<T> mixed(tile_queries, tiles.value_size);
    for (int64_t task = first; task < last; ++task) {
      const int64_t batch = task / tiles.heads, head = task % tiles.heads;
      if (task == first || head % tiles.group == 0) {
        tiles.read_keys_and_values(batch, head / tiles.group);
      }
      for (int64_t query = 0; query < tiles.query_count; query += tile_queries) {
        tiles.read_queries(batch, head, query);
        attend_tile(tiles, mixed, out, kept);
      }
    }
  });
}
