#include "lab/models/model_size.hpp"

#include "lab/support/host_memory.hpp"
#include "nn/gpt.hpp"

namespace clearhead {

// The blocks have the same shapes, so one stands for all.
double least_weight_bytes(const GPTConfig& config) {
  GPTConfig shallow = config;
  shallow.layers = 1;
  const ShapesOnly no_memory;
  const GPT model(shallow);
  const auto block = static_cast<double>(model.blocks()[0].parameter_count());
  return 4 * (static_cast<double>(model.parameter_count()) +
              static_cast<double>(config.layers - 1) * block);
}

void require_enough_memory(const GPTConfig& config, DType dtype) {
  require_host_memory(least_weight_bytes(config) / 4 * static_cast<double>(size_of(dtype)),
                      "this model");
}

}  // namespace clearhead
