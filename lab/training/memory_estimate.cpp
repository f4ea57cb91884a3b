#include "lab/training/memory_estimate.hpp"

namespace clearhead {
namespace {

double product(std::initializer_list<int64_t> factors) {
  double result = 1;
  for (const int64_t factor : factors) result *= static_cast<double>(factor);
  return result;
}

}  // namespace

double least_training_bytes(const RunSetup& run) {
  const GPTConfig& c = run.model;
  const int64_t copies = run.optimizer == OptimizerKind::adamw ? 4 : 2;  // with gradients, moments
  // For each token, a block saves eight vectors of about the width, and three of the MLP's.
  const int64_t block = 8 * c.width + 3 * c.mlp;
  const int64_t saved_per_token =
      (run.recompute ? c.layers * c.width + block : c.layers * block) + c.vocabulary;
  const int64_t element_bytes = run.dtype == Precision::f32 ? 4 : 2;
  return static_cast<double>(copies) * least_weight_bytes(c) +
         product({run.batch / (run.accumulate * run.ranks.count()), c.context, saved_per_token,
                  element_bytes}) +
         product({run.batch, c.context, 16});
}

void require_enough_memory(const RunSetup& settings) {
  // A GPU's allocator does not overcommit, but the weights start on the host.
  if (settings.machine.device == Device::cuda) return require_enough_memory(settings.model);
  require_host_memory(least_training_bytes(settings) * settings.ranks.local_count(), "this run",
                      "; shrink the model or --context, or try --accumulate or --recompute");
}

}  // namespace clearhead
