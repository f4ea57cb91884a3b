// A run's metrics as TensorBoard's events. One folder is one run.
#pragma once

#include "lab/records/metrics.hpp"

namespace clearhead {

// A number keeps its name as its tag. A list has NAME for all of it, and NAME/layer_N for each
// layer: the largest, or for entropy the lowest.
class EventFile {
 public:
  // Starts with the lines that `metrics` has, and takes the place of any file that we wrote there.
  EventFile(const std::filesystem::path& folder, const std::filesystem::path& metrics);
  void append(const nlohmann::json& line);

 private:
  void write_record(const std::string& event);

  File file_;
};

uint32_t crc32c(std::string_view bytes);

}  // namespace clearhead
