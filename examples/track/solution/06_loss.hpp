// Stage 6: embedding, softmax and loss
#pragma once

#include "05_gradients.hpp"

namespace mine {

// For a table [vocabulary, width] and whole numbers ids [...], their rows, as [..., width].
Tensor embedding(const Tensor& table, const Array& ids) {
  const int width = table->value.size(1);
  const Numbers all = numbers_of(table->value);
  std::vector<int> sources;
  for (const double id : numbers_of(ids)) {
    for (int i = 0; i < width; ++i) sources.push_back(static_cast<int>(id) * width + i);
  }
  Numbers rows;
  for (const int source : sources) rows.push_back(all[source]);
  Shape shape = ids.shape;
  shape.push_back(width);
  return record(make_array(shape, rows), {table},
                [sources, own = table->value.shape](const Array& dy) {
                  Numbers dtable(count_of(own));
                  const Numbers drows = numbers_of(dy);
                  for (size_t i = 0; i < sources.size(); ++i)
                    dtable[sources[i]] += drows[i];  // an id may repeat
                  return std::vector{make_array(own, dtable)};
                });
}

// Along the last axis. Logits may be ±1000, or −∞.
Tensor softmax(const Tensor& x) {
  const Array e = exp(x->value - row_max(x->value)), p = e / row_sum(e);
  return record(p, {x}, [p](const Array& dy) { return std::vector{p * (dy - row_sum(p * dy))}; });
}

// The mean, over the targets [...], of −ln softmax(logits [..., classes])[target]. Its shape is [].
Tensor cross_entropy(const Tensor& logits, const Array& targets) {
  const Array shifted = logits->value - row_max(logits->value), e = exp(shifted),
              total = row_sum(e);
  const Numbers ids = numbers_of(targets);
  const Array one_hot = filled(shifted.shape, 0);
  for (size_t row = 0; row < ids.size(); ++row)
    one_hot.storage->at(row * shifted.size(-1) + static_cast<size_t>(ids[row])) = 1;
  const double share = 1.0 / count_of(targets.shape);
  const Array loss = sum_to(log(total) - row_sum(shifted * one_hot), {}) * share;
  return record(loss, {logits},
                [=](const Array& dy) { return std::vector{(e / total - one_hot) * (dy * share)}; });
}

}  // namespace mine
