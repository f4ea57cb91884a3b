// What a report keeps of a run's metrics.jsonl.
#pragma once

#include <map>
#include <string>

#include "lab/report/folders.hpp"
#include "lab/report/trace.hpp"

namespace clearhead::reporting {

// The model's layers in a few runs of neighbours, so that a chart of a deep model stays legible.
struct LayerGroups {
  size_t count() const { return layers < 6 ? layers : 6; }
  size_t first_of(size_t group) const { return group * layers / count(); }

  size_t layers = 0;  // 0 to take each metric over the whole model
};

// A list, such as [layer][head], becomes one number: its largest, or for entropy its lowest.
struct MetricHistory {
  std::vector<Trace> traces;  // one, or one for each group of layers
  bool is_from_lists = false;
};

struct HeadValues {
  int64_t step = 0;
  std::vector<std::vector<double>> by_layer;
};

struct History {
  // No metric has this name in the file: it is worked out from `entropy`.
  static constexpr const char* mean_entropy = "mean entropy";
  static constexpr size_t most_metrics = 48;

  std::map<std::string, MetricHistory> metrics;
  bool has_more_metrics = false;
  // At the last step at which every head's was finite.
  HeadValues max_logit, entropy;
  int64_t last_step = 0;
};

History read_history(const RunResult& run, LayerGroups groups, size_t most_readings);

}  // namespace clearhead::reporting
