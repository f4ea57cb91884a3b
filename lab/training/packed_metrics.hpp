// A pass's metrics as one tensor, so that one copy brings them from a GPU, or from the other ranks.
#pragma once

#include "lab/records/metrics.hpp"
#include "lab/training/ranks.hpp"
#include "nn/pass.hpp"

namespace clearhead {

class PackedMetrics {
 public:
  PackedMetrics() = default;
  // Each rank has a row, and fills its own. Neither this nor merged() reads a tensor on the host.
  explicit PackedMetrics(const Pass& pass, const Ranks& ranks = {});

  // The other rows are zeros, so a sum over the ranks fills them.
  void exchange() const { ranks_.sum(rows_); }
  Pass merged() const { return merge(rows_); }
  Measurements read() const;

 private:
  struct Slot {
    std::string name;
    Shape shape;
    DType dtype;
    Combine combine;
    std::vector<std::string> names;
  };

  Pass merge(const Tensor& rows) const;

  Ranks ranks_;
  std::vector<Slot> slots_;
  Tensor rows_;
};

}  // namespace clearhead
