// metrics.jsonl: a line for each step.
#pragma once

#include "tensor/file.hpp"
#include "tensor/json.hpp"
#include "tensor/safetensors.hpp"

namespace clearhead {

// Metrics that have been brought to the CPU, in f64.
using Measurements = NamedTensors;

// Calls `visit` with each line, whose steps rise, until it returns false. Returns the bytes of
// those that it accepted, each with a line end. The run may be going on or may have been killed, so
// the file may be missing, or end in mid-line. A line has at most 4 MiB. Nothing after the step
// `last_wanted` is looked at.
uint64_t read_metrics(const std::filesystem::path& path,
                      const std::function<bool(const nlohmann::json&)>& visit,
                      std::optional<int64_t> last_wanted = {});

// Each number of a line but its step. `place` is its indices in any lists, such as {layer, head}. A
// null is NaN.
using NumberVisitor =
    std::function<void(const std::string& name, const std::vector<size_t>& place, double value)>;
void for_each_number(const nlohmann::json& line, const NumberVisitor& visit);

// Another program's log, once it has been put into the form of metrics.jsonl.
struct ImportedLog {
  std::string kind;  // such as "CSV"
  std::vector<nlohmann::json> lines;
  std::map<std::string, std::string> names;  // from our name for a metric to the log's
  std::vector<std::string> notes;            // on whatever was skipped or assumed
};

class MetricsLog {
 public:
  // Drops any lines after `steps_done`, which a killed run wrote since its last checkpoint.
  MetricsLog(const std::filesystem::path& path, int64_t steps_done);

  // Returns the line. One that does not fit on the disk is taken back.
  nlohmann::json append(int64_t step, const Measurements& measured);
  void sync() { file_.sync(); }
  int64_t lines() const { return lines_; }

 private:
  std::filesystem::path path_;
  File file_;
  int64_t lines_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace clearhead
