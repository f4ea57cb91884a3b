// metrics.jsonl: a line for each step.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tensor/file.hpp"
#include "tensor/safetensors.hpp"

namespace clearhead {

// Metrics that have been brought to the CPU, in f64.
using Measurements = NamedTensors;

// Calls `visit` with each line, whose steps rise, until it returns false. Returns the bytes of
// those that it accepted. The run may be going on or may have been killed, so the file may be
// missing, or end in mid-line. A line has at most 4 MiB.
uint64_t read_metrics(const std::filesystem::path& path,
                      const std::function<bool(const nlohmann::json&)>& visit);

class MetricsLog {
 public:
  // Drops any lines after `steps_done`, which a killed run wrote since its last checkpoint.
  MetricsLog(const std::filesystem::path& path, int64_t steps_done);

  // A line that does not fit on the disk is taken back.
  void append(int64_t step, const Measurements& measured);
  void sync() { file_.sync(); }

 private:
  std::filesystem::path path_;
  File file_;
  uint64_t bytes_;
};

}  // namespace clearhead
