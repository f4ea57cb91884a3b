// A run's metrics as TensorBoard's events. One folder is one run.
#pragma once

#include "lab/records/metrics.hpp"

namespace clearhead {

// A number keeps its name as its tag. A list has NAME for all of it, and NAME/layer_N for each
// layer: the largest, or for entropy the lowest.
class EventFile {
 public:
  // Adds a file to the folder. It tells TensorBoard to forget what earlier files say of
  // `first_step` and later, as PyTorch's purge_step does, and then holds those lines of `metrics`.
  EventFile(const std::filesystem::path& folder, const std::filesystem::path& metrics,
            int64_t first_step = 0);
  void append(const nlohmann::json& line);

 private:
  void write_record(const std::string& event);

  File file_;
};

uint32_t crc32c(std::string_view bytes);
// The four bytes that follow these in an event file.
std::string masked_crc(std::string_view bytes);

}  // namespace clearhead
