#include "lab/models/model_size.hpp"

#include "lab/support/host_memory.hpp"
#include "nn/gpt.hpp"

namespace clearhead {

// One block stands for all those with an MLP, and one for all those with experts.
double least_weight_bytes(const GPTConfig& config) {
  const ShapesOnly no_memory;
  const auto count_with = [&](int64_t layers, int64_t dense_layers) {
    GPTConfig shallow = config;
    shallow.layers = layers;
    shallow.experts.dense_layers = dense_layers;
    return static_cast<double>(GPT(shallow).parameter_count());
  };
  const int64_t dense = config.experts.count > 0
                            ? std::min(config.experts.dense_layers, config.layers)
                            : config.layers;
  const double with_one = count_with(1, 1), dense_block = count_with(2, 2) - with_one;
  const double mixture_block = dense < config.layers ? count_with(2, 1) - with_one : 0;
  return 4 * (with_one + static_cast<double>(dense - 1) * dense_block +
              static_cast<double>(config.layers - dense) * mixture_block);
}

void require_enough_memory(const GPTConfig& config, DType dtype) {
  require_host_memory(least_weight_bytes(config) / 4 * static_cast<double>(size_of(dtype)),
                      "this model");
}

}  // namespace clearhead
