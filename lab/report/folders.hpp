// Runs and sweeps, as their small JSON files describe them. docs/files.md describes the files.
#pragma once

#include <filesystem>
#include <map>

#include "lab/charts/markup.hpp"
#include "lab/report/prediction_figures.hpp"

namespace clearhead::reporting {

using namespace charts;

using SettingTexts = std::map<std::string, std::string>;

struct Run {
  bool diverged() const { return status == "diverged"; }
  bool has_result() const { return status == "finished" || diverged(); }

  std::filesystem::path folder;
  std::string name;
  SettingTexts settings;  // empty for a run of a sweep that has not started
  size_t layers = 0;
  std::string status = "unfinished";
  double steps = no_value, seconds = no_value;
  double val_loss = no_value, initial_loss = no_value, max_logit = no_value, entropy = no_value;
  std::vector<std::string> diagnosis;
  bool may_be_damaged = false;  // in a sweep, one run must not cost the others their report
};

// The runs that differ only in rate and seed. Each variant is one curve.
struct SweepVariant {
  std::string name;
  SettingTexts settings;
  double parameters = no_value;
  double sensitivity = no_value, sensitivity_std = no_value, seeds = no_value;
};

struct SweepRun : Run {
  // As learning-rate sensitivity counts it: no run does worse than its initial weights.
  double counted_loss() const;

  size_t variant = 0;
  double lr = no_value;
  std::string seed;
};

struct Sweep {
  std::filesystem::path folder;
  std::vector<SweepVariant> variants;
  std::vector<SweepRun> runs;
  std::vector<double> rates;  // rising
  size_t seed_count = 0;
  std::vector<Prediction> predictions;
};

struct Contents {
  std::vector<Sweep> sweeps;
  std::vector<Run> runs;  // those that are in no sweep
};

// Each folder is a run, a sweep, or a folder of either.
Contents read_folders(const std::vector<std::filesystem::path>& folders);

// The folder's own name, even if it was given as "." or with a slash at its end.
std::string name_of_folder(const std::filesystem::path& folder);
// "qk-norm rms, width 64": those of `settings` in which any of `others` differs.
std::string distinguishing(const SettingTexts& settings, const std::vector<SettingTexts>& others);

}  // namespace clearhead::reporting
