// Stage 12: tiled attention
#pragma once

#include "11_qk_norm.hpp"

namespace mine {

inline Array rows_of(const Array& x, int first, int count) {
  return slice(x, -2, first, std::min(first + count, x.size(-2)), 1);
}

// Adds to the storage that the view shares.
inline void add_into(const Array& view, const Array& x) {
  const Numbers numbers = numbers_of(x);
  size_t next = 0;
  for (const int place : places(view)) view.storage->at(place) += numbers[next++];
}

// The logits of every query against `tile` keys, from the key `first` on, with −∞ for the future.
Array tile_of_logits(const Array& q, const Array& k, int first, int tile) {
  const Array keys = rows_of(k, first, tile);
  Numbers mask;
  for (int query = 0; query < q.size(-2); ++query) {
    for (int key = first; key < first + keys.size(-2); ++key)
      mask.push_back(key <= query ? 0 : -HUGE_VAL);
  }
  return matmul(q, transpose(keys, -2, -1)) * (1 / std::sqrt(q.size(-1))) +
         make_array({q.size(-2), keys.size(-2)}, mask);
}

// Stage 9's attention, with no matrix of [tokens, tokens] in either pass.
Tensor tiled_attention(const Tensor& queries, const Tensor& keys, const Tensor& values, int tile) {
  const Array q = queries->value, k = keys->value, v = values->value;
  // For each query: the largest logit so far, the sum of its weights, and their sum of values.
  Array m = filled(with_last(q.shape, 1), -HUGE_VAL), l = filled(m.shape, 0),
        o = filled(v.shape, 0);
  for (int first = 0; first < k.size(-2); first += tile) {
    const Array s = tile_of_logits(q, k, first, tile);
    const Array new_m = zip(m, row_max(s), [](double a, double b) { return std::max(a, b); });
    const Array shrink = exp(m - new_m), weights = exp(s - new_m);
    l = l * shrink + row_sum(weights);
    o = o * shrink + matmul(weights, rows_of(v, first, tile));
    m = new_m;
  }
  const Array out = o / l;
  return record(out, {queries, keys, values}, [=](const Array& dout) {
    const Array dq = filled(q.shape, 0), dk = filled(k.shape, 0), dv = filled(v.shape, 0);
    const Array expected = row_sum(dout * out);  // Σ P · dP, with no pass over the keys
    for (int first = 0; first < k.size(-2); first += tile) {
      const Array p = exp(tile_of_logits(q, k, first, tile) - m) / l;
      const Array dp = matmul(dout, transpose(rows_of(v, first, tile), -2, -1));
      const Array ds = p * (dp - expected) * (1 / std::sqrt(q.size(-1)));
      add_into(dq, matmul(ds, rows_of(k, first, tile)));
      add_into(rows_of(dk, first, tile), matmul(transpose(ds, -2, -1), q));
      add_into(rows_of(dv, first, tile), matmul(transpose(p, -2, -1), dout));
    }
    return std::vector{dq, dk, dv};
  });
}

}  // namespace mine
