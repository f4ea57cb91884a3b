#include "lab/training/packed_metrics.hpp"

#include "autograd/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {

PackedMetrics::PackedMetrics(const Pass& pass, const Ranks& ranks) : ranks_(ranks) {
  Tensors flattened;
  for (const auto& [name, metric] : pass.metrics) {
    const Tensor value = metric.value();
    slots_.push_back({name, value.shape(), value.dtype(), metric.combine, metric.names});
    const Tensor flat = reshape(value, {value.numel()});
    flattened.push_back(
        is_floating(flat.dtype()) ? flat : flat.to(DType::f64));  // or f32 would round a count
  }
  const Tensor own = cat(flattened);
  rows_ = zeros({ranks.count(), own.numel()}, DType::f64, own.device());
  assign(select(rows_, 0, ranks.rank()), own);
}

Pass PackedMetrics::merge(const Tensor& rows) const {
  Pass whole;
  for (int64_t rank = 0; rank < rows.size(0); ++rank) {
    const Tensor row = select(rows, 0, rank);
    Pass part;
    int64_t start = 0;
    for (const auto& [name, shape, dtype, combine, rows_names] : slots_) {
      part.report(name, reshape(slice(row, 0, start, start + shape.numel()), shape).to(dtype),
                  combine);
      part.metrics[name].names = rows_names;
      start += shape.numel();
    }
    whole.merge_metrics(part, rank);
  }
  return whole;
}

Measurements PackedMetrics::read() const {
  Measurements measured;
  for (const auto& [name, metric] : merge(rows_.to(Device::cpu)).metrics)
    measured[name] = clone(metric.value()).to(DType::f64);
  return measured;
}

}  // namespace clearhead
