// Stage 9: causal attention
#pragma once

#include "08_parts.hpp"

namespace mine {

// From [batch, tokens, heads · d] to [batch, heads, tokens, d].
Tensor split_heads(const Tensor& x, int heads) {
  const Array& value = x->value;
  return transpose(reshape(x, {value.size(0), value.size(1), heads, value.size(2) / heads}), 1, 2);
}

// And back.
Tensor join_heads(const Tensor& x) {
  const Array& value = x->value;
  return reshape(transpose(x, 1, 2), {value.size(0), value.size(2), value.size(1) * value.size(3)});
}

// softmax(q kᵀ / √d) v, for [batch, heads, tokens, d]. No query sees a key that comes after it.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v) {
  const int tokens = q->value.size(-2);
  Numbers mask;
  for (int query = 0; query < tokens; ++query) {
    for (int key = 0; key < tokens; ++key) mask.push_back(key <= query ? 0 : -HUGE_VAL);
  }
  const Tensor logits = matmul(q * (1 / std::sqrt(q->value.size(-1))), transpose(k, -2, -1));
  return matmul(softmax(logits + leaf(make_array({tokens, tokens}, mask))), v);
}

}  // namespace mine
