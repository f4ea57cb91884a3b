// Attention for one query, as in decoding. A tile would leave all but one of its lanes idle, so the
// keys and values are read where they lie in the cache.

inline bool is_decoding(const AttentionInputs& in) {
  return in.q.shape[2] == 1 && !in.mask.present() && !in.is_differentiated;
}

// mixed += Σ weights[j] · row j
template <class T, class Stored>
HWY_INLINE void add_weighted_rows(const T* weights, const Stored* rows, int64_t stride,
                                  int64_t count, int64_t size, T* mixed) {
  constexpr int64_t together = 16;
  for (int64_t first = 0; first < count; first += together) {
    const int64_t last = std::min(first + together, count);
    for_lanes<T>(size, [&](auto at) {
      Vector<T> sum = 0;
      for (int64_t j = first; j < last; ++j) sum = fma(weights[j], at(rows + j * stride), sum);
      at.put(mixed, at(mixed) + sum);
    });
  }
}

template <class T>
void decode_kernel(const AttentionInputs& in, const Array& out, const SoftmaxRows& kept) {
  const int64_t heads = in.q.shape[1], group = heads / std::max<int64_t>(in.k.shape[1], 1);
  const int64_t first_key = in.first_key(0), count = in.key_limit(0) - first_key;
  const int64_t key_size = in.k.shape[3], value_size = in.v.shape[3];
  parallel_for(in.q.shape[0] * heads, count * key_size, [&](int64_t first, int64_t last) {
    RowBuffer<T> query(key_size), logits(count), weights(count), mixed(value_size);
    for (int64_t task = first; task < last; ++task) {
      const int64_t batch = task / heads, head = task % heads;
      const Array keys = in.k[batch][head / group].narrow(0, first_key, count),
                  values = in.v[batch][head / group].narrow(0, first_key, count);
      read_elements(in.q[batch][head], 0, key_size, query.data());
      for (T& x : query) x *= static_cast<T>(in.scale);
      as_stored<T>(keys, [&](const auto* k) {
        dot_with_rows(query.data(), k, keys.strides[0], count, key_size,
                      [&](int64_t j, T dot) { logits[j] = dot; });
      });
      T* s = logits.data();
      if (const double cap = in.softcap; cap > 0)
        for_lanes<T>(count, [&](auto at) { at.put(s, tanh(at(s) * (1 / cap)) * cap); });
      const Pair<T> row = exponentiate_row(s, count, weights.data());
      const T m = row.first, l = row.second;
      std::fill(mixed.begin(), mixed.end(), 0);
      as_stored<T>(values, [&](const auto* v) {
        add_weighted_rows(weights.data(), v, values.strides[0], count, value_size, mixed.data());
      });
      for (T& x : mixed) x *= softmax_normaliser(l);
      write_elements(out[batch][head], 0, value_size, mixed.data());
      kept.max.set(task, std::isnan(l) && m != infinity ? l : m);
      kept.sum.set(task, l);
      if (!kept.entropy.present()) continue;
      const T u = sum_over<T>(
          count, [&](auto at) { return at(weights.data()) * fmax(at(s) - m, Vector<T>(-1000)); });
      kept.entropy.set(task, l == 0 ? 0 : std::log(l) - u / l);
    }
  });
}
