// From the scores q·k to attention's logits: the scale, the soft-cap and the masks.
#pragma once

#include "cuda/attention.hpp"
#include "cuda/kernels/pack.cuh"

namespace clearhead::gpu {

// A product that the compiler may not fuse with the subtraction of m that follows. Near 1e6, f32
// rounds by up to 0.03: unless every kernel rounds a logit alike, its weight is off by 3%.
__device__ inline float rounded_product(float a, float b) { return __fmul_rn(a, b); }
__device__ inline double rounded_product(double a, double b) { return __dmul_rn(a, b); }

// Not inlined, because it is long and most models have no soft-cap.
template <class T>
__device__ __noinline__ T tanh_of_ratio(T x, T limit) {
  return tanh(x / limit);
}

template <class T>
struct Logits {
  Pack<T> values;
  Pack<T> slopes;  // d logit / d score
};

// Where a [batch, heads, queries] array of statistics keeps a query's.
__device__ inline int64_t query_number(const AttentionInputs& in, int64_t batch, int64_t head,
                                       int64_t query) {
  return (batch * in.q.shape[1] + head) * in.q.shape[2] + query;
}

// No query from this one on sees the key, or any before it.
__device__ inline int64_t query_limit(const AttentionInputs& in, int64_t key) {
  const int64_t limit = key - in.causal_offset + in.window;
  return in.window > 0 && limit < in.q.shape[2] ? limit : in.q.shape[2];
}

// Where the elements of a pack lie in their line: side by side, or as the tensor cores leave them.
struct Together {
  __device__ static int offset(int i) { return i; }
};
struct InPairs {
  __device__ static int offset(int i) { return i / 2 * 8 + i % 2; }
};

template <class T, class Spread>
__device__ __noinline__ Pack<T> masked(Pack<T> logits, Row mask, int64_t position) {
  return Pack<T>::of([&](int i) {
    const int64_t place = position + Spread::offset(i);
    const T entry = place < mask.size ? mask.get<T>(place) : 0;
    if (mask.dtype == DType::boolean) return entry == 0 ? T(-infinity) : logits[i];
    return logits[i] + entry;
  });
}

// A row or a column of one head's queries × keys matrix. Outside [first, end) it is all hidden.
template <class T>
struct LogitLine {
  T scale, softcap;
  Row mask;
  int64_t first, end;

  // A query or key past the last, as at the edge of a tile, has a line with nothing visible.
  __device__ static LogitLine of_query(const AttentionInputs& in, int64_t batch, int64_t head,
                                       int64_t query) {
    if (query >= in.q.shape[2]) return {};
    return {T(in.scale), T(in.softcap), row_of(in.mask, batch, head, query), in.first_key(query),
            in.key_limit(query)};
  }

  __device__ static LogitLine of_key(const AttentionInputs& in, int64_t batch, int64_t head,
                                     int64_t key) {
    if (key >= in.k.shape[2]) return {};
    const Row column{row_of(in.mask, batch, head, 0).part(key, 1).data, in.mask.strides[2],
                     in.mask.shape[2], in.mask.dtype};
    return {T(in.scale), T(in.softcap), column, in.causal ? key - in.causal_offset : 0,
            query_limit(in, key)};
  }

  template <class Spread = Together>
  __device__ Logits<T> at(int64_t position, const Pack<T>& scores) const {
    auto s = Pack<T>::of([&](int i) { return rounded_product(scores[i], scale); });
    Pack<T> slopes = scale;
    if (softcap > 0) {
      const auto t = Pack<T>::of([&](int i) { return tanh_of_ratio(s[i], softcap); });
      s = Pack<T>::of([&](int i) { return rounded_product(t[i], softcap); });
      slopes = slopes * (T(1) - t * t);
    }
    if (mask.present()) s = masked<T, Spread>(s, mask, position);
    if (position < first || end <= position + Spread::offset(pack_size<T> - 1)) {
      s = Pack<T>::of([&](int i) {
        const int64_t place = position + Spread::offset(i);
        return first <= place && place < end ? s[i] : T(-infinity);
      });
    }
    return {s, slopes};
  }
};

}  // namespace clearhead::gpu
