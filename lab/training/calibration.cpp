#include "lab/training/calibration.hpp"

#include "autograd/engine.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

// Gains may have to grow or shrink many times over, so it is their logarithms that are fitted.
constexpr double peak_rate = 0.1;

class Calibration {
 public:
  Calibration(const Trainer& trainer, const GPT& original)
      : run_(trainer.settings()),
        model_(trainer.text()->gpt()),
        original_(original),
        gains_(new_gains(model_, original)) {
    for (const Parameter& gain : gains_) {
      starts_.push_back(clone(detach(gain.value)));
      log_factors_.emplace_back(zeros_like(starts_.back()).set_requires_grad(true), gain.name);
    }
  }

  // A first guess: q and k get back the mean lengths that they had. It is kept only if it helps.
  void match_lengths(const Tensor& windows) const {
    const NoGrad only_guessing;
    const Tensor ids = part_of(windows, 0);
    Pass before{.last_logits_only = true, .probes = true}, after = before;
    original_.forward(ids, before);
    model_.forward(ids, after);
    const double distance_before = distance(ids).item();
    for (size_t i = 0; i < gains_.size(); ++i) {
      if (const Tensor ratio = length_ratio(gains_[i], before, after); ratio.defined())
        assign(log_factors_[i].value, log(ratio));
    }
    apply();
    if (distance(ids).item() < distance_before) return;
    for (const Parameter& log_factor : log_factors_)
      assign(log_factor.value, zeros_like(log_factor.value));
    apply();
  }

  void fit(const std::function<Tensor(int64_t)>& batch) const {
    AdamW adam(log_factors_, {.beta1 = 0.7});
    Tensors weights;
    for (const Parameter& gain : gains_) weights.push_back(gain.value);
    for (int64_t step = 0; step < run_.calibrate; ++step) {
      const Tensor windows = batch(step);
      adam.zero_grad();
      for (int64_t part = 0; part < parts(); ++part) {
        // Asked for by name, so that no weight of the model gets a gradient.
        const Tensors slopes = grad(distance(part_of(windows, part)), weights);
        for (size_t i = 0; i < gains_.size(); ++i) backward(value_of(i), {.cotangent = slopes[i]});
      }
      adam.set_rate(peak_rate *
                    (1 - static_cast<double>(step) / static_cast<double>(run_.calibrate)));
      adam.step(isfinite(adam.clip_grad_norm(1)));
      apply();
    }
  }

 private:
  int64_t parts() const { return run_.accumulate * run_.ranks.count(); }

  Tensor part_of(const Tensor& windows, int64_t part) const {
    const int64_t size = windows.size(0) / parts();
    return slice(slice(windows, 0, part * size, (part + 1) * size), 1, 0, -1).to(model_.device());
  }

  // The cross-entropy against the original's predictions, which is their KL divergence plus a
  // constant.
  Tensor distance(const Tensor& ids) const {
    const Tensor wanted = [&] {
      const NoGrad fixed;
      return softmax(original_.forward(ids), -1);
    }();
    Pass pass{.recompute = run_.recompute};
    return -sum(wanted * log_softmax(model_.forward(ids, pass), -1)) / ids.numel();
  }

  Tensor value_of(size_t i) const {
    if (gains_[i].name.ends_with("log_temperature")) return starts_[i] + log_factors_[i].value;
    const double offset =
        model_.config().gains_from_zero && gains_[i].name.ends_with("gain") ? 1 : 0;
    return (starts_[i] + offset) * exp(log_factors_[i].value) - offset;
  }

  void apply() const {
    const NoGrad only_setting;
    for (size_t i = 0; i < gains_.size(); ++i) assign(gains_[i].value, value_of(i));
  }

  // In the gain's shape: for each head if it has a part for each, or else for the layer.
  Tensor length_ratio(const Parameter& gain, const Pass& before, const Pass& after) const {
    const std::string& name = gain.name;
    const bool is_temperature = name.ends_with("temperature");
    if (!name.starts_with("blocks.") ||
        !(is_temperature || name.ends_with("q_gain") || name.ends_with("k_gain")))
      return {};
    const int64_t layer = std::stoll(name.substr(name.find('.') + 1));
    const auto ratio_of = [&](const char* measure) {
      return select(before.metric(measure) / after.metric(measure), 0, layer);
    };
    const Tensor ratios = is_temperature
                              ? ratio_of("q_norm") * mean(ratio_of("k_norm")) /
                                    std::sqrt(static_cast<double>(model_.config().head_size))
                              : ratio_of(name.ends_with("q_gain") ? "q_norm" : "k_norm");
    const int64_t heads = ratios.size(0), size = gain.value.numel();
    if (size != heads * (is_temperature ? 1 : model_.config().head_size))
      return expand(exp(mean(log(ratios))), gain.value.shape());
    return reshape(repeat_interleave(ratios, size / heads, 0), gain.value.shape());
  }

  const RunSetup& run_;
  const GPT &model_, &original_;
  Parameters gains_, log_factors_;
  Tensors starts_;
};

}  // namespace

Parameters new_gains(const GPT& model, const GPT& original) {
  const NamedTensors theirs = original.weights();
  Parameters gains = model.parameters();
  std::erase_if(gains, [&](const Parameter& ours) {
    const bool is_gain = ours.name.ends_with("gain") || ours.name.ends_with("temperature");
    return !is_gain ||
           (theirs.contains(ours.name) && theirs.at(ours.name).shape() == ours.value.shape());
  });
  return gains;
}

void calibrate(const Trainer& trainer, const GPT& original) {
  const RunSetup& run = trainer.settings();
  // Counted back from the start, so that they are not the batches that training takes next.
  const auto batch = [&](int64_t step) {
    return run.corpus().training_batch(run.batch, run.seed, -1 - step);
  };
  const Calibration calibration(trainer, original);
  calibration.match_lengths(batch(0));
  calibration.fit(batch);
}

}  // namespace clearhead
