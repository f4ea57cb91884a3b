// What went wrong in a run, read from its lines of metrics. A run is judged against its own start
// and its own noise. docs/diagnosis.md gives the rules.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>

#include "lab/records/head_watch.hpp"
#include "lab/records/loss_curves.hpp"

namespace clearhead {

class Diagnosis {
 public:
  explicit Diagnosis(const nlohmann::json& run);  // its run.json

  // Any metric may be absent.
  void observe(const nlohmann::json& line);
  // A checkpoint's `step`, `max_logit` and `entropy`, as measured afterwards on one text.
  void observe_checkpoint(const nlohmann::json& line);
  // Each names a condition, gives its evidence, and says what to try. None for a healthy run.
  std::vector<std::string> sentences() const;

 private:
  Symptom find_drift() const;
  Symptom find_small_gradient() const;
  Symptom find_stall_from_start() const;
  std::string describe_checkpoints(int64_t trouble_step) const;

  enum class Origin : std::uint8_t { untrained, trained, unknown };
  static Origin origin_of(const nlohmann::json& run);

  double epsilon_;  // NaN if the optimizer has none
  double loss_by_chance_;
  Origin origin_;
  bool has_our_flags_, has_qk_norm_, diverged_ = false;
  HeadWatch heads_, checkpoint_heads_;
  Readings loss_, val_loss_, grad_norm_, log_z_, grad_rms_, update_rms_;
  Readings checkpoint_logits_, checkpoint_entropies_;
};

std::vector<std::string> diagnose_metrics(const std::filesystem::path& metrics,
                                          const nlohmann::json& run);

}  // namespace clearhead
