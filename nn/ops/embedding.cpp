// Embedding:   yₙ = table[idₙ].
#include "nn/ops/fused.hpp"

namespace clearhead {

Tensor composed::embedding(const Tensor& table, const Tensor& ids) {
  const Shape shape = embedded_shape(table, ids);
  return reshape(gather(table, 0, expand(reshape(ids, {ids.numel(), 1}), as_rows(shape))), shape);
}

// A row that was read several times gets the sum of their gradients.
Tensor by_hand::embedding_backward(const Tensor& dy, const Tensor& table, const Tensor& ids) {
  require_gradient_shape("embedding_backward", dy, embedded_shape(table, ids));
  const Shape rows = as_rows(dy.shape());
  return scatter_add(widened(zeros_like(table)), 0, expand(reshape(ids, {ids.numel(), 1}), rows),
                     reshape(widened(dy), rows));
}

Tensor embedding(const Tensor& table, const Tensor& ids) {
  const Tensor y = empty(embedded_shape(table, ids), table.dtype(), table.device());
  const Tensor flat = raw::reshape(ids, {ids.numel()});
  backend(y).embedding(table, flat, raw::reshape(y, as_rows(y.shape())));
  return record(
      "embedding", y, {table, ids}, save(flat),
      [shape = table.shape()](const Tensor& dy, const Tensor& ids) {
        const Tensor dtable = empty(shape, dy.dtype(), dy.device());
        backend(dy).embedding_backward(ids, raw::reshape(dy, as_rows(dy.shape())), dtable);
        return Tensors{dtable, {}};
      },
      [](const Tensors& in) { return composed::embedding(in[0], in[1]); });
}

}  // namespace clearhead
