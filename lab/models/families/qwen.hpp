// What Qwen2 and Qwen3 share: a window that is switched on, and then only in the later layers.
#pragma once

#include "lab/models/families/common.hpp"

namespace clearhead {

inline void read_qwen_window(const Json& file, GPTConfig& config) {
  const int64_t first_with_window = read_count(file, "max_window_layers", 28);
  for (int64_t layer = 0; layer < std::min(first_with_window, config.layers); ++layer)
    config.full_layers.insert(layer);
  read_window(file, 4096, config);
  if (!value_or(file, "use_sliding_window", false)) config.window = 0;
  bool is_used = false;
  for (int64_t layer = 0; layer < config.layers; ++layer) is_used |= config.block(layer).window > 0;
  if (is_used) return;
  config.window = 0;
  config.full_layers = {};  // so that --window would reach every layer
}

inline Json write_qwen_window(const GPTConfig& config) {
  Json file = write_window(config);
  if (config.window == 0) file["sliding_window"] = nullptr;
  file["use_sliding_window"] = config.window > 0;
  return file;
}

}  // namespace clearhead
