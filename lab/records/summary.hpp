// summary.json: how a run ended.
#pragma once

#include <array>
#include <cmath>
#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <vector>

namespace clearhead {

enum class RunStatus : std::uint8_t { finished, diverged, interrupted };
inline constexpr std::array run_status_names = {"finished", "diverged", "interrupted"};

struct RunSummary {
  nlohmann::json to_json() const;
  // Takes the loss and the scores of the last validation.
  void take(std::map<std::string, double> validation);
  const char* status_name() const { return run_status_names[static_cast<size_t>(status)]; }
  bool diverged() const { return status == RunStatus::diverged; }

  RunStatus status = RunStatus::finished;
  int64_t steps = 0;  // updates made
  double val_loss = NAN;
  double initial_loss = NAN;  // of the first step's batch
  // Over the first batch of held-out windows, with the final weights.
  double max_logit = NAN, entropy = NAN;
  double seconds = 0;
  std::vector<std::string> diagnosis = {};  // what went wrong, in sentences
  double val_bits_per_byte = NAN;
  double initial_val_loss = NAN;              // of the --init model, before the first step
  std::map<std::string, double> scores = {};  // the task's own, on the validation set
};

// Adds each score to the object under its own name, and all of them under "scores".
void add_scores(const std::map<std::string, double>& scores, nlohmann::json& object);
std::map<std::string, double> scores_in(const nlohmann::json& object);

// Empty if the run has written none: it is going on, or was killed.
std::optional<RunSummary> read_summary(const std::filesystem::path& folder);

}  // namespace clearhead
