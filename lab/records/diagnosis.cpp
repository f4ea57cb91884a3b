#include "lab/records/diagnosis.hpp"

#include <array>
#include <cmath>

#include "lab/records/metrics.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead {
namespace {

// Another program's run.json may have anything under these names.
double number_in(const Json& run, const char* key, double fallback) {
  return run.contains(key) && run[key].is_number() ? run[key].get<double>() : fallback;
}

// What to try, with our flags and in words that suit any program.
struct Advice {
  std::string ours, general;
};

std::map<std::string, std::vector<double>> numbers_in(const Json& line) {
  std::map<std::string, std::vector<double>> numbers;
  for_each_number(line, [&](const std::string& name, const auto& /*place*/, double value) {
    numbers[name].push_back(value);
  });
  return numbers;
}

}  // namespace

Diagnosis::Origin Diagnosis::origin_of(const Json& run) {
  const Json init = has_entry(run, "init") ? run["init"] : Json("");
  if (init == "unknown" && !run.contains("data_hash")) return Origin::unknown;
  return run.contains("forked_from") || init != Json("") ? Origin::trained : Origin::untrained;
}

Diagnosis::Diagnosis(const Json& run)
    : epsilon_(run.value("optimizer", Json("adamw")) == "adamw" ? number_in(run, "adam_eps", NAN)
                                                                : NAN),
      loss_by_chance_(std::log(number_in(run, "vocab_size", 256))),
      origin_(origin_of(run)),
      has_our_flags_(run.contains("data_hash")),
      has_qk_norm_(run.value("qk_norm", Json("none")) != "none"),
      heads_(number_in(run, "softcap", 0),
             value_or<std::vector<std::string>>(run, "attention_layers", {})),
      checkpoint_heads_(heads_) {}

void Diagnosis::observe(const Json& line) {
  const int64_t step = line.at("step");
  heads_.observe(line);
  std::map<std::string, std::vector<double>> numbers = numbers_in(line);
  if (numbers.contains("loss")) {
    // Some programs log a placeholder until they have a loss.
    if (std::isfinite(numbers["loss"][0]) && loss_.size() > 0 && std::isinf(loss_.values[0]))
      loss_ = {};
    loss_.add(step, numbers["loss"][0]);
  }
  if (numbers.contains("grad_norm")) grad_norm_.add(step, numbers["grad_norm"][0]);
  diverged_ = !std::isfinite((numbers.contains("grad_norm") ? numbers["grad_norm"][0] : 0) +
                             (loss_.size() > 0 ? loss_.values.back() : 0));
  for (const auto& [name, readings] :
       {std::pair("val_loss", &val_loss_), std::pair("log_z", &log_z_),
        std::pair("grad_rms", &grad_rms_), std::pair("update_rms", &update_rms_)}) {
    std::vector<double>& values = numbers[name];
    std::erase_if(values, [](double value) { return std::isnan(value); });
    if (!values.empty()) readings->add(step, median_of(values));  // over the layers
  }
}

void Diagnosis::observe_checkpoint(const Json& line) {
  checkpoint_heads_.observe(line);
  const std::map<std::string, std::vector<double>> numbers = numbers_in(line);
  const auto is_nan = [](double x) { return std::isnan(x); };
  const bool is_broken = std::ranges::any_of(numbers.at("entropy"), is_nan);
  checkpoint_logits_.add(line.at("step"),
                         is_broken ? NAN : std::ranges::max(numbers.at("max_logit")));
  checkpoint_entropies_.add(line.at("step"),
                            std::max(std::ranges::min(numbers.at("entropy")), 0.0));
}

// Cross-entropy is blind to a shift of all the logits, and healthy runs keep ln Z within a few
// nats.
Symptom Diagnosis::find_drift() const {
  if (log_z_.size() < 10) return {};
  const double start = log_z_.values[0], end = median_of(log_z_.end());
  // A model that grows sure of itself raises ln Z with its best logit, so a rise needs to be
  // larger.
  const double allowed =
      std::max({end < start ? 15.0 : 50.0, std::abs(start), 6 * noise_of(log_z_.end())});
  if (std::abs(end - start) <= allowed) return {};
  return {fmt::format(
      "Output logits drifting: ln Z went from {:.3g} to {:.3g}, though the loss is blind to it.",
      start, end)};
}

// AdamW's update is m / (√v + ε), which ε halves once the gradient is as small as it is.
Symptom Diagnosis::find_small_gradient() const {
  const double gradient = median_of(grad_rms_.values);
  if (!(gradient < epsilon_)) return {};
  return {fmt::format(
      "Epsilon is swallowing updates: a typical layer's gradient RMS is {:.2g}, under AdamW's "
      "epsilon of {:g}{}.",
      gradient, epsilon_,
      update_rms_.size() > 0
          ? fmt::format(", and its update RMS is {:.2g}", median_of(update_rms_.values))
          : "")};
}

// A new model has much to learn at once. A trained one may gain little, and a log that begins late
// has missed the fall.
Symptom Diagnosis::find_stall_from_start() const {
  if (origin_ == Origin::trained || loss_.size() < 2) return {};
  const int64_t first = loss_.steps[0], interval = loss_.steps[1] - first;
  if (first > std::max<int64_t>(100, interval)) return {};
  const bool looks_new = origin_ == Origin::untrained || loss_.values[0] > 0.95 * loss_by_chance_;
  if (looks_new && first <= 100) return find_stall(loss_, 0.1);
  Symptom stall = find_stall(loss_, 0.02);
  if (!stall || (val_loss_.size() > 1 && val_loss_.values.back() < 0.98 * val_loss_.values[0]))
    return {};
  stall.text += " That is to be expected only if the model already knew such data.";
  return stall;
}

// Compares the checkpoints on either side of the step at which the loss went wrong.
std::string Diagnosis::describe_checkpoints(int64_t trouble_step) const {
  const std::vector<int64_t>& steps = checkpoint_logits_.steps;
  if (steps.empty()) return "";
  const auto state = [&](size_t i) {
    if (std::isinf(checkpoint_logits_.values[i]))
      return fmt::format("at step {}, attention is not finite", steps[i]);
    return fmt::format("at step {}, the max logit is {:.3g} and the lowest entropy {:.2g} nats",
                       steps[i], checkpoint_logits_.values[i], checkpoint_entropies_.values[i]);
  };
  const size_t after = std::ranges::lower_bound(steps, trouble_step) - steps.begin();
  std::string text = fmt::format("Checkpoints: the loss went wrong near step {}.", trouble_step);
  if (after > 0) text += fmt::format(" Before that, {}.", state(after - 1));
  if (after < steps.size()) text += fmt::format(" After that, {}.", state(after));
  if (after + 1 < steps.size()) text += fmt::format(" Finally, {}.", state(steps.size() - 1));
  return text;
}

std::vector<std::string> Diagnosis::sentences() const {
  std::vector<std::string> found;
  const auto say = [&](const Symptom& symptom, const Advice& advice) {
    if (symptom)
      found.push_back(
          fmt::format("{} Try {}.", symptom.text, has_our_flags_ ? advice.ours : advice.general));
    return static_cast<bool>(symptom);
  };
  const auto say_of_heads = [&](const HeadWatch& heads, bool at_once, const char* source) {
    const Advice advice = {
        has_qk_norm_ ? "a lower --lr, or --qk-norm rms-fixed" : "--qk-norm rms, or a lower --lr",
        "a lower learning rate, or QK-Norm if the model has none"};
    const size_t before = found.size();
    const Symptom collapse = heads.find_collapse(at_once);
    for (Symptom symptom : {collapse ? collapse : heads.find_growth(), heads.find_cap()}) {
      if (symptom) symptom.text += source;
      say(symptom, advice);
    }
    return found.size() > before;
  };

  // Zeros that stand for NaN would look like progress to the other rules.
  const Symptom zero = find_zero_loss(loss_, grad_norm_);
  Readings loss = loss_;
  while (zero && loss.size() > 0 && loss.steps.back() >= zero.step)
    loss.steps.pop_back(), loss.values.pop_back();

  const Symptom blow_up = find_blow_up(loss);
  say(blow_up, {"a lower --lr, or a longer --warmup", "a lower learning rate, or a longer warmup"});
  const Symptom dead = zero ? zero : find_dead_gradient(loss, grad_norm_);
  if (!blow_up || zero) {
    say(dead, {"a lower --lr, and check the task's loss",
               "bf16 or f32 in place of f16, or a lower learning rate, and check that the labels "
               "are not all masked and the weights not all frozen"});
  }
  const bool blames_heads = say_of_heads(heads_, diverged_, "") ||
                            say_of_heads(checkpoint_heads_, true, " The checkpoints show this.");

  Symptom climb, spike;
  if (!blow_up) {  // or else these are only its symptoms
    say(climb = find_climb(loss),
        {"a lower --lr",
         "a lower learning rate, and check its schedule and the order of the data"});
    say(spike = find_spike(loss, grad_norm_),
        {"a lower --lr or --beta2, or a tighter --clip",
         "a lower learning rate or Adam β₂, or tighter gradient clipping, and look at the data of "
         "that step"});
  }
  if (!blow_up && !dead) {
    say(find_drift(),
        {"--z-loss 1e-4, or more weight decay", "a z-loss of 1e-4, or more weight decay"});
    const double epsilon = std::clamp(
        std::pow(10.0, std::floor(std::log10(median_of(grad_rms_.values))) - 3), 1e-30, 1e-8);
    say(find_small_gradient(),
        {fmt::format("--adam-eps {:g}", epsilon), fmt::format("an epsilon of {:g}", epsilon)});
    if (!climb && !spike && !blames_heads) {  // each of which calls for a lower learning rate
      say(find_stall_from_start(),
          {"another --lr, most likely a higher one",
           "another learning rate, most likely a higher one, and check the labels"});
    }
    say(find_overfitting(loss, val_loss_),
        {"more --data, fewer --steps, or --dropout 0.1", "more data, fewer steps, or dropout"});
  }

  const std::array troubles = {spike, blow_up, dead, climb};
  const auto trouble = std::ranges::find_if(troubles, [](const Symptom& x) { return bool(x); });
  if (trouble != troubles.end()) found.push_back(describe_checkpoints(trouble->step));
  std::erase(found, "");
  return found;
}

std::vector<std::string> diagnose_metrics(const std::filesystem::path& metrics, const Json& run) {
  Diagnosis diagnosis(run);
  read_metrics(metrics, [&](const Json& line) {
    diagnosis.observe(line);
    return true;
  });
  return diagnosis.sentences();
}

}  // namespace clearhead
