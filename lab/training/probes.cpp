#include "lab/training/probes.hpp"

#include <set>

#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

const std::set<std::string> costly = {
    "q_norm", "k_norm", "qk_cosine", "row_spread", "first_token_weight", "max_logit_before_cap"};

// The first rows of each matrix, so that a large model's weights are not held twice.
Tensors samples_of(const Block& block, Tensor (*tensor_for)(const Tensor& weight)) {
  constexpr int64_t most_elements = 1 << 16;
  Tensors samples;
  for (const Parameter& parameter : block.parameters()) {
    if (parameter.role != Role::hidden) continue;
    for (const auto& [name, matrix] : parameter.parts_of(tensor_for(parameter.value)))
      samples.push_back(slice(
          matrix, 0, 0, std::clamp<int64_t>(most_elements / matrix.size(1), 1, matrix.size(0))));
  }
  return samples;
}

}  // namespace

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

Measurements probe(const Trainer& trainer, const Tensors& batch) {
  std::map<std::string, Tensors> by_layer;
  std::vector<const SelfAttention*> layers;
  for (const Stack* each : trainer.stacks()) {
    for (const Stack::Attention& attention : each->attentions())
      layers.push_back(&attention.module);
  }
  for (const SelfAttention* layer : layers) {
    // The two matrices that meet in the middle of the first path are the ones that make q and k.
    const LogitPath path = layer->logit_paths()[0];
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
  for (const auto& [name, value] : trainer.measure(batch, true)) {
    if (costly.contains(name)) probed[name] = value;
    if (name == "residual_square") probed["residual_rms"] = sqrt(value);
  }
  return probed;
}

UpdateProbe::UpdateProbe(const Trainer& trainer) : trainer_(trainer) {
  for (const Stack* each : trainer.stacks()) {
    for (const Block& block : each->blocks()) blocks_.push_back(&block);
  }
  for (const Block* block : blocks_) {
    before_.emplace_back();
    for (const Tensor& rows : samples_of(*block, detach)) before_.back().push_back(clone(rows));
  }
}

Measurements UpdateProbe::read(double rate) const {
  if (blocks_.empty()) return {};
  const auto rms = [](const Tensors& parts) {
    Tensors flat;
    for (const Tensor& part : parts) flat.push_back(reshape(part, {-1}));
    const Tensor all = cat(flat).to(DType::f64);
    return sqrt(mean(all * all));
  };
  const double own_rate = rate * trainer_.rate_factor(Role::hidden),
               kept = 1 - own_rate * trainer_.settings().decay_for_optimizer();
  Tensors gradients, updates;
  for (const Block* block : blocks_) {
    Tensors changes = samples_of(*block, detach);
    for (size_t i = 0; i < changes.size(); ++i)
      changes[i] = changes[i].to(DType::f64) - kept * before_[updates.size()][i].to(DType::f64);
    updates.push_back(rms(changes) / own_rate);
    gradients.push_back(rms(samples_of(
        *block, [](const Tensor& x) { return x.grad().defined() ? x.grad() : zeros_like(x); })));
  }
  return {{"grad_rms", stack(gradients).to(Device::cpu)},
          {"update_rms", stack(updates).to(Device::cpu)}};
}

}  // namespace clearhead
