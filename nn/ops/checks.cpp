// The fused ops' checks of their arguments, kept apart from their mathematics.
#include <cmath>

#include "nn/ops/fused.hpp"

namespace clearhead {

void require_rows(std::string_view op, const Tensor& x) {
  require_floating(op, {x});
  require(x.rank() > 0, "{}: needs a tensor with at least one axis", op);
}

void require_gradient_shape(std::string_view op, const Tensor& dy, const Shape& result) {
  require(dy.shape() == result, "{}: the result is {}, so its gradient cannot be {}", op, result,
          dy.shape());
}

void require_one_per_channel(std::string_view op, std::string_view what, const Tensor& x,
                             const Tensor& values) {
  if (!values.defined()) return;
  require_same_device(op, {x, values});
  require(values.shape() == Shape{x.size(-1)}, "{}: an input {} needs a {} [{}], not {}", op,
          x.shape(), what, x.size(-1), values.shape());
  require(arithmetic_dtype(values.dtype()) == arithmetic_dtype(x.dtype()),
          "{}: the input is {}, but the {} is {}", op, x.dtype(), what, values.dtype());
}

void require_halves(std::string_view op, const Tensor& x) {
  require_rows(op, x);
  require(x.size(-1) % 2 == 0, "{}: cannot halve the last axis of {}", op, x.shape());
}

void check_linear(const Tensor& x, const Tensor& weight) {
  require_rows("linear", x);
  require_same_device("linear", {x, weight});
  require(weight.rank() == 2 && weight.size(1) == x.size(-1),
          "linear: an input {} needs a weight [outputs, {}], not {}", x.shape(), x.size(-1),
          weight.shape());
  require(weight.dtype() == x.dtype() || weight.dtype() == arithmetic_dtype(x.dtype()),
          "linear: the input is {}, but the weight is {}", x.dtype(), weight.dtype());
}

void check_cross_entropy(const Tensor& logits, const Tensor& targets) {
  require_rows("cross_entropy", logits);
  require_same_device("cross_entropy", {logits, targets});
  require(targets.dtype() == DType::i64, "cross_entropy: the targets must be i64, not {}",
          targets.dtype());
  const Shape expected = logits.shape().without(logits.rank() - 1);
  require(targets.shape() == expected, "cross_entropy: logits {} need targets {}, not {}",
          logits.shape(), expected, targets.shape());
}

void check_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                     const AttentionOptions& options) {
  require_same_device("attention", {q, k, v, options.mask, options.sinks});
  require_floating("attention", {q, k, v});
  require(q.dtype() == k.dtype() && k.dtype() == v.dtype(),
          "attention: q, k and v need one dtype, not {}, {} and {}", q.dtype(), k.dtype(),
          v.dtype());
  require(q.rank() == 4 && k.rank() == 4 && v.rank() == 4,
          "attention: q, k and v must be [batch, heads, length, size], not {}, {} and {}",
          q.shape(), k.shape(), v.shape());
  require(q.size(0) == k.size(0) && q.size(3) == k.size(3) && q.size(3) > 0,
          "attention: q {} and k {} need the same batch, and the same positive size", q.shape(),
          k.shape());
  require(k.shape().without(3) == v.shape().without(3),
          "attention: k {} and v {} may differ only in their last axis", k.shape(), v.shape());
  require(k.size(1) > 0 && q.size(1) >= k.size(1) && q.size(1) % k.size(1) == 0,
          "attention: {} query heads cannot be shared evenly among {} key heads", q.size(1),
          k.size(1));
  require(options.softcap >= 0 && std::isfinite(options.softcap),
          "attention: the soft-cap cannot be {}", options.softcap);
  require(options.window == 0 || (options.window > 0 && options.causal),
          "attention: a window must be positive, and needs causal");
  if (options.sinks.defined()) {
    require_floating("attention", {options.sinks});
    require(options.sinks.shape() == Shape{q.size(1)},
            "attention: {} heads need sinks [{}], not {}", q.size(1), q.size(1),
            options.sinks.shape());
  }
  if (!options.mask.defined()) return;
  require(options.mask.dtype() != DType::i64, "attention: a mask is bool or floating, not i64");
  require(broadcasts_to(options.mask.shape(), logits_shape(q, k)),
          "attention: the mask {} does not fit the logits {}", options.mask.shape(),
          logits_shape(q, k));
}

Shape embedded_shape(const Tensor& table, const Tensor& ids) {
  require_floating("embedding", {table});
  require_same_device("embedding", {table, ids});
  require(table.rank() == 2, "embedding: the table must be a matrix, not {}", table.shape());
  require(ids.dtype() == DType::i64, "embedding: the ids must be i64, not {}", ids.dtype());
  Shape shape = ids.shape();
  shape.push_back(table.size(1));
  return shape;
}

Tensor angles_for(std::string_view op, const Tensor& x, const Tensor& table) {
  require_same_device(op, {x, table});
  require(x.size(-1) % 2 == 0, "{}: channels turn in pairs, but there are {}", op, x.size(-1));
  const Shape pairs = x.shape().with(x.rank() - 1, x.size(-1) / 2);
  require(broadcasts_to(table.shape(), pairs), "{}: the input {} needs angles that fit {}, not {}",
          op, x.shape(), pairs, table.shape());
  require(!table.requires_grad(), "{}: the angles are constants; composed::rope can learn them",
          op);
  return raw::expand(table, pairs);
}

}  // namespace clearhead
