#include <algorithm>
#include <cmath>

#include "lab/charts/terminal.hpp"
#include "lab/claims/experiments.hpp"

namespace clearhead {
namespace {

// Half as deep and half as wide as `tiny`, so that a run takes seconds.
RunSetup small_recipe(const MachineSettings& machine) {
  RunSetup settings;
  settings.model.layers = 2;
  settings.model.width = 64;
  settings.model.heads = 2;
  settings.model.mlp = 176;
  settings.steps = 400;
  settings.probe_every = 0;
  settings.machine = machine;
  return settings.with_data();
}

double mean_second_moment(const Optimizer& optimizer) {
  Tensors means;
  for (const auto& [name, moment] : optimizer.state()) {
    const bool makes_logits = name.ends_with("attention.q") || name.ends_with("attention.k");
    if (name.starts_with("mean_square.") && makes_logits) means.push_back(mean(moment));
  }
  return mean(stack(means)).item();
}

}  // namespace

std::vector<Claim> all_claims() {
  using namespace experiments;
  return {
      {"Logits grow as the product of the two weight norms", logits_follow_weight_norms},
      {"A saturated softmax passes no gradient", saturation_stops_gradients},
      {"QK-Norm bounds the logits by √d", logits_are_bounded},
      {"With QK-Norm, entropy cannot collapse", entropy_cannot_collapse},
      {"Normalising before or after RoPE is a detail", order_is_a_detail},
      {"Cosine attention is less stable than RMS near zero", cosine_is_less_stable},
      {"QK-Norm prevents latent attention's absorbed decoding", absorption_is_prevented},
      {"FP8 needs QK-Norm", fp8_needs_qk_norm},
      {"QK-Norm allows higher learning rates", higher_rates_work},
      {"Warm-up and gradient clipping are enough", warmup_and_clipping_suffice},
      {"A change of winning key spikes the gradient", changing_winner_spikes},
      {"Collapsed heads settle on the first token or on punctuation", collapsed_heads_pick_sinks},
      {"QK-Norm protects bf16 from overflow", bf16_overflows},
  };
}

Verdict verdict_of(std::initializer_list<bool> parts) {
  const auto holding = static_cast<size_t>(std::count(parts.begin(), parts.end(), true));
  if (holding == parts.size()) return Verdict::holds;
  return holding > 0 ? Verdict::mixed : Verdict::fails;
}

std::string Table::text() const {
  std::vector<std::vector<std::string>> lines = {columns};
  for (const std::vector<double>& row : rows) {
    lines.emplace_back();
    for (const double number : row) lines.back().push_back(fmt::format("{:.4g}", number));
  }
  for (std::vector<std::string>& line : lines) line[0].insert(0, "    ");
  return charts::table_text(lines, 2);
}

Bench::Bench(const MachineSettings& machine) : settings_(small_recipe(machine)) {}

const Bench::Run& Bench::run(QKNormForm form, double rate) {
  Run& run = runs_[{form, rate}];
  if (run.trainer) return run;
  RunSetup settings = settings_;
  settings.model.qk_norm = form;
  settings.lr = rate;
  run.trainer = std::make_unique<Trainer>(settings);
  run.summary = train(*run.trainer, [&](int64_t /*step*/, const Measurements& measured) {
    run.history.push_back(measured);
    run.second_moments.push_back(mean_second_moment(run.trainer->optimizer()));
  });
  return run;
}

std::string Bench::describe_runs() const {
  return fmt::format(
      "a GPT of {} layers and width {}, trained for {} steps on the built-in stories",
      settings_.model.layers, settings_.model.width, settings_.steps);
}

Tensor Bench::random(const Shape& shape, uint64_t seed) const {
  return randn(shape, DType::f64, RandomKey(seed)).to(device());
}

// Entropy is least at a corner: m logits at +B and the others at −B. With
// r = e^(−2B) · (T − m) / m, that corner has the entropy ln m + ln(1 + r) + 2B · r / (1 + r).
double entropy_floor(double bound, int64_t keys) {
  double least = HUGE_VAL;
  for (int64_t winners = 1; winners <= keys; ++winners) {
    const auto m = static_cast<double>(winners);
    const double r = std::exp(-2 * bound) * (static_cast<double>(keys) - m) / m;
    least = std::min(least, std::log(m) + std::log1p(r) + 2 * bound * r / (1 + r));
  }
  return least;
}

}  // namespace clearhead
