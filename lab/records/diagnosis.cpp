#include "lab/records/diagnosis.hpp"

#include <cmath>

#include "lab/records/metrics.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead {
namespace {

// Another program's run.json may have anything under these names.
double number_in(const Json& run, const char* key, double fallback) {
  return run.contains(key) && run[key].is_number() ? run[key].get<double>() : fallback;
}

}  // namespace

Diagnosis::Diagnosis(const Json& run)
    : epsilon_(run.value("optimizer", Json("adamw")) == "adamw" ? number_in(run, "adam_eps", NAN)
                                                                : NAN),
      starts_trained_(run.contains("forked_from") ||
                      (has_entry(run, "init") && run["init"] != Json(""))),
      has_qk_norm_(run.value("qk_norm", Json("none")) != "none"),
      heads_(number_in(run, "softcap", 0),
             value_or<std::vector<std::string>>(run, "attention_layers", {})) {}

void Diagnosis::observe(const Json& line) {
  const int64_t step = line.at("step");
  std::map<std::string, std::vector<double>> numbers;
  std::map<std::pair<size_t, size_t>, HeadWatch::Sighting> heads;
  for_each_number(
      line, [&](const std::string& name, const std::vector<size_t>& place, double value) {
        numbers[name].push_back(value);
        if (name != "entropy" && name != "max_logit") return;
        const size_t layer = place.empty() ? 0 : place[0], head = place.size() > 1 ? place[1] : 0;
        HeadWatch::Sighting& sighting =
            heads.try_emplace({layer, head}, HeadWatch::Sighting{step, layer, head, NAN, NAN})
                .first->second;
        (name == "entropy" ? sighting.entropy : sighting.max_logit) = value;
      });
  for (const auto& entry : heads) heads_.observe(entry.second);
  heads_.end_step();
  if (numbers.contains("loss")) loss_.add(step, numbers["loss"][0]);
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

// Cross-entropy is blind to a shift of all the logits, and healthy runs keep ln Z within a few
// nats.
std::string Diagnosis::describe_drift() const {
  if (log_z_.size() < 10) return "";
  const double start = log_z_.values[0], end = median_of(log_z_.end());
  // A model that grows sure of itself raises ln Z with its best logit, so a rise needs to be
  // larger.
  const double allowed =
      std::max({end < start ? 15.0 : 50.0, std::abs(start), 6 * noise_of(log_z_.end())});
  if (std::abs(end - start) <= allowed) return "";
  return fmt::format(
      "Output logits drifting: ln Z went from {:.3g} to {:.3g}, though the loss is blind to it. "
      "Try --z-loss 1e-4, or more weight decay.",
      start, end);
}

// AdamW's update is m / (√v + ε), which ε halves once the gradient is as small as it is.
std::string Diagnosis::describe_epsilon() const {
  const double gradient = median_of(grad_rms_.values);
  if (!(gradient < epsilon_)) return "";
  return fmt::format(
      "Epsilon is swallowing updates: a typical layer's gradient RMS is {:.2g}, under AdamW's "
      "epsilon of {:g}{}. Try --adam-eps {:g}.",
      gradient, epsilon_,
      update_rms_.size() > 0
          ? fmt::format(", and its update RMS is {:.2g}", median_of(update_rms_.values))
          : "",
      std::clamp(std::pow(10.0, std::floor(std::log10(gradient)) - 3), 1e-30, 1e-8));
}

std::vector<std::string> Diagnosis::sentences() const {
  const std::string remedy = has_qk_norm_ ? " Try a lower --lr, or --qk-norm rms-fixed."
                                          : " Try --qk-norm rms, or a lower --lr.";
  const auto with_remedy = [&](const std::string& text) {
    return text.empty() ? text : text + remedy;
  };
  const std::string blow_up = describe_blow_up(loss_);
  std::vector<std::string> found = {blow_up, with_remedy(heads_.describe_collapse(diverged_)),
                                    with_remedy(heads_.describe_cap())};
  if (blow_up.empty()) {  // or else these are only its symptoms
    const bool is_from_start = !starts_trained_ && loss_.size() > 0 && loss_.steps[0] <= 100;
    found.insert(found.end(), {describe_spike(loss_), describe_drift(), describe_epsilon(),
                               is_from_start ? describe_stall(loss_) : "",
                               describe_overfitting(loss_, val_loss_)});
  }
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
