#include "lab/training/probes.hpp"

#include "nn/ops.hpp"

namespace clearhead {

// σ² is the largest eigenvalue of A = W Wᵀ. Squaring A twelve times leaves P ∝ A⁴⁰⁹⁶, in which
// little but that eigenvalue's direction survives, and then ‖A P‖ / ‖P‖ is σ².
Tensor spectral_norm(const Tensor& matrices) {
  const auto size = [](const Tensor& x) { return l2_norm(x, {-2, -1}, keep_dims); };
  const auto unit = [&](const Tensor& x) { return x / maximum(size(x), 1e-30); };
  const Tensor w = unit(matrices);
  const Tensor a = matmul(w, transpose(w, -2, -1));
  Tensor power = unit(a);
  for (int squaring = 0; squaring < 12; ++squaring) power = unit(matmul(power, power));
  return sqrt(l2_norm(matmul(a, power), {-2, -1})) * l2_norm(matrices, {-2, -1});
}

Measurements probe(const Trainer& trainer, const Tensor& windows) {
  std::map<std::string, Tensors> by_layer;
  for (const Block& block : trainer.model().blocks()) {
    // The two matrices that meet in the middle of the first path are the ones that make q and k.
    const LogitPath path = block.attention().logit_paths()[0];
    const NamedTensors matrices = {{"wq", path[path.size() / 2 - 1].weight},
                                   {"wk", path[path.size() / 2].weight}};
    for (const auto& [name, matrix] : matrices) {
      by_layer[name + "_spectral"].push_back(spectral_norm(matrix));
      by_layer[name + "_frobenius"].push_back(l2_norm(matrix, {1, 2}));
    }
  }
  Measurements probed;
  for (const auto& [name, values] : by_layer)
    probed[name] = stack(values).to(Device::cpu).to(DType::f64);
  const Measurements measured = trainer.measure(windows, true);
  for (const char* name : {"q_norm", "k_norm", "row_spread", "first_token_weight"})
    probed[name] = measured.at(name);
  return probed;
}

}  // namespace clearhead
