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
  // Each names a condition, gives its evidence, and says what to try. None for a healthy run.
  std::vector<std::string> sentences() const;

 private:
  std::string describe_drift() const;
  std::string describe_epsilon() const;

  double epsilon_;  // NaN if the optimizer has none
  bool starts_trained_, has_qk_norm_, diverged_ = false;
  HeadWatch heads_;
  Readings loss_, val_loss_, log_z_, grad_rms_, update_rms_;
};

std::vector<std::string> diagnose_metrics(const std::filesystem::path& metrics,
                                          const nlohmann::json& run);

}  // namespace clearhead
