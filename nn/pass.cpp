#include "nn/pass.hpp"

#include <algorithm>
#include "autograd/ops.hpp"
#include "autograd/record.hpp"
#include "nn/ops/dropout.hpp"

namespace clearhead {

Tensor Metric::value() const { return per_layer ? stack(reports) : reports[0]; }

void Pass::report(const std::string& name, const Tensor& value, Combine combine) {
  metrics[name] = {{detach(value)}, false, combine};
}

void Site::report(const std::string& name, const Tensor& value, Combine combine) const {
  Metric& metric = pass.metrics[name];
  const std::string own = this->name();
  // A pass may be used again, and then its first layer starts the metric anew.
  if (!metric.per_layer || metric.names[0] == own) metric = {{}, true, combine};
  const size_t row =
      std::find(metric.names.begin(), metric.names.end(), own) - metric.names.begin();
  if (row == metric.names.size()) metric.names.push_back(own);
  metric.reports.resize(metric.names.size());
  metric.reports[row] = detach(value);
}

Tensor Pass::metric(const std::string& name) const {
  require(metrics.contains(name), "this pass reported no {}; were its statistics on?", name);
  return metrics.at(name).value();
}

Tensor Pass::dropout(const Tensor& x, double p, int64_t site) const {
  return noise_counter.defined() ? clearhead::dropout(x, p, noise_counter, site) : x;
}

void Pass::merge_metrics(const Pass& other, int64_t parts) {
  for (const auto& [name, metric] : other.metrics) {
    Tensor value = metric.value();
    if (metrics.contains(name)) {
      const Tensor so_far = this->metric(name);
      switch (metric.combine) {
        case Combine::mean: value = (so_far * parts + value) / (parts + 1); break;
        case Combine::max: value = maximum(so_far, value); break;
        case Combine::sum: value = so_far + value; break;
      }
    }
    report(name, value, metric.combine);
    metrics[name].names = metric.names;
  }
}

}  // namespace clearhead
