#include "lab/report/folders.hpp"

#include <algorithm>
#include <cmath>

#include "lab/records/diagnosis.hpp"
#include "lab/records/run_file.hpp"
#include "lab/records/summary.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::reporting {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_runs = 10'000, most_predictions = 16;

const Json& field(const Json& object, std::string_view key) {
  static const Json absent;
  const auto found = object.find(std::string(key));
  return found == object.end() ? absent : *found;
}

std::string text_field(const Json& object, const std::string& key) {
  require(field(object, key).is_string(), "\"{}\" must be a string", key);
  return field(object, key).get<std::string>();
}

const Json& list_field(const Json& object, std::string_view key) {
  const Json& list = field(object, key);
  require(list.is_array() || list.is_null(), "\"{}\" must be a list", key);
  return list;
}

std::string setting_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_integer()) return std::to_string(value.get<int64_t>());
  if (value.is_number()) return csv_number(value.get<double>(), 10);
  if (value.is_boolean()) return value.get<bool>() ? "true" : "false";
  std::string list;
  for (auto item = value.begin(); item != value.end(); ++item)
    append_item(list, (value.is_object() ? item.key() + " " : "") + setting_text(*item));
  return list;
}

void read_outcome(const Json& object, Run& run) {
  run.status = text_field(object, "status");
  run.val_loss = number_entry(object, "val_loss");
  run.initial_loss = number_entry(object, "initial_loss");
  run.max_logit = number_entry(object, "max_logit");
}

void read_run_files(Run& run) {
  const Json settings = read_run(run.folder);
  for (const auto& entry : settings.items())
    run.settings[entry.key()] = setting_text(entry.value());
  const double layers =
      reading((run.folder / "run.json").string(), [&] { return number_entry(settings, "layers"); });
  run.layers = layers >= 1 && layers <= 1e6 ? static_cast<size_t>(layers) : 0;
  const std::optional<RunSummary> summary = read_summary(run.folder);
  if (!summary) {  // it is going on, or was killed, or is another program's
    run.diagnosis = diagnose_metrics(run.folder / "metrics.jsonl", settings);
    return;
  }
  read_outcome(summary->to_json(), run);
  run.steps = static_cast<double>(summary->steps);
  run.seconds = summary->seconds;
  run.entropy = summary->entropy;
  run.diagnosis = summary->diagnosis;
}

// Finds the variant that a run or a sensitivity belongs to. It is the end if there is none yet.
size_t find_variant(const Sweep& sweep, const SettingTexts& settings) {
  size_t index = 0;
  while (index < sweep.variants.size() && sweep.variants[index].settings != settings) ++index;
  return index;
}

SettingTexts variant_settings(const Json& entry, const Json& swept) {
  SettingTexts settings;
  for (const char* name : {"arm", "qk_norm"}) settings[name] = setting_text(field(entry, name));
  for (const Json& item : swept) {
    const std::string name = setting_text(item);
    if (name != "lr" && name != "seed") settings[name] = setting_text(field(entry, name));
  }
  return settings;
}

void add_sweep_run(Sweep& sweep, const Json& entry, const Json& swept) {
  SweepRun& run = sweep.runs.emplace_back();
  run.name = text_field(entry, "dir");
  const fs::path inside = fs::path(run.name).lexically_normal();
  require(!inside.empty() && inside.is_relative() && *inside.begin() != "..",
          "the run \"{}\" is not inside the sweep's folder", visible(run.name));
  run.folder = sweep.folder / inside;
  run.lr = number_entry(entry, "lr");
  require(run.lr > 0, "the run \"{}\" needs an \"lr\" above 0", visible(run.name));
  run.seed = setting_text(field(entry, "seed"));

  const SettingTexts settings = variant_settings(entry, swept);
  run.variant = find_variant(sweep, settings);
  if (run.variant == sweep.variants.size()) sweep.variants.push_back({"", settings});
  if (const double parameters = number_entry(entry, "parameters"); parameters > 0)
    sweep.variants[run.variant].parameters = parameters;
}

// An arm's name already says what sets it apart from the other arms, and a family's does too.
void name_variants(Sweep& sweep, bool qk_norm_is_swept) {
  std::map<std::string, std::vector<SettingTexts>> by_arm;
  for (const SweepVariant& variant : sweep.variants)
    by_arm[variant.settings.at("arm")].push_back(variant.settings);
  for (SweepVariant& variant : sweep.variants) {
    variant.name = variant.settings.at("arm");
    SettingTexts chosen = variant.settings;
    if (chosen.contains("family") && !qk_norm_is_swept) chosen.erase("qk_norm");
    const std::string rest = distinguishing(chosen, by_arm[variant.name]);
    if (!rest.empty()) append_item(variant.name, rest);
    if (variant.name.empty()) variant.name = "qk-norm " + variant.settings.at("qk_norm");
    variant.name = shortened(variant.name, 200, 1);  // a page repeats it in every chart
  }
}

Sweep read_sweep(const fs::path& folder) {
  Sweep sweep;
  sweep.folder = folder;
  const Json file = read_json_object(folder / "sweep.json");
  reading((folder / "sweep.json").string(), [&] {
    require_known_format(file, sweep_format);
    const Json &swept = list_field(file, "swept"), &runs = list_field(file, "runs");
    require(!runs.empty() && runs.size() <= most_runs, "it lists {} runs, and 1 to {} are allowed",
            runs.size(), most_runs);
    for (const Json& entry : runs) {
      add_sweep_run(sweep, entry, swept);
      read_outcome(entry, sweep.runs.back());
    }
    for (const Json& entry : list_field(file, "prediction")) {
      if (sweep.predictions.size() < most_predictions)
        sweep.predictions.push_back(draw_prediction(entry));
    }
    for (const Json& entry : list_field(file, "lr_sensitivity")) {
      const size_t index = find_variant(sweep, variant_settings(field(entry, "settings"), swept));
      require(index < sweep.variants.size(), "\"lr_sensitivity\" has settings that no run has");
      sweep.variants[index].sensitivity = number_entry(entry, "mean");
      sweep.variants[index].sensitivity_std = number_entry(entry, "std");
      sweep.variants[index].seeds = number_entry(entry, "seeds");
    }
  });
  const Json& swept = list_field(file, "swept");
  name_variants(sweep, std::count(swept.begin(), swept.end(), "qk_norm") > 0);

  std::set<double> rates;
  std::set<std::string> seeds;
  for (SweepRun& run : sweep.runs) {
    rates.insert(run.lr);
    seeds.insert(run.seed);
    // The charts must agree with the sweep's sensitivities, so its word on a run's outcome stands.
    if (run.status == "failed" || !fs::exists(run.folder / "run.json")) continue;
    Run own;
    own.folder = run.folder;
    run.may_be_damaged = true;
    try {
      read_run_files(own);
    } catch (const InputError& error) {
      own.diagnosis = {fmt::format("A file of this run is damaged: {}", error.what())};
    }
    run.settings = own.settings;
    run.diagnosis = own.diagnosis;
    run.steps = own.steps;
    run.seconds = own.seconds;
    run.entropy = own.entropy;
  }
  sweep.rates.assign(rates.begin(), rates.end());
  sweep.seed_count = seeds.size();
  return sweep;
}

// Returns whether the folder is a run or a sweep.
bool add_folder(const fs::path& folder, Contents& contents) {
  require(contents.runs.size() + contents.sweeps.size() < most_runs,
          "{} is beyond the limit of {} folders in a report", folder.string(), most_runs);
  if (fs::exists(folder / "sweep.json")) {
    contents.sweeps.push_back(read_sweep(folder));
  } else if (fs::exists(folder / "run.json")) {
    contents.runs.emplace_back().folder = folder;
    read_run_files(contents.runs.back());
  } else {
    return false;
  }
  return true;
}

}  // namespace

double SweepRun::counted_loss() const {
  return diverged() || val_loss > initial_loss ? initial_loss : val_loss;
}

std::string name_of_folder(const fs::path& folder) {
  const fs::path full = fs::absolute(folder).lexically_normal();
  return (full.has_filename() ? full : full.parent_path()).filename().string();
}

std::string distinguishing(const SettingTexts& settings, const std::vector<SettingTexts>& others) {
  std::string text;
  for (const auto& setting : settings) {
    const bool differs = std::any_of(others.begin(), others.end(), [&](const SettingTexts& other) {
      const auto same = other.find(setting.first);
      return same == other.end() || same->second != setting.second;
    });
    if (!differs || setting.second.empty()) continue;
    std::string flag = setting.first;
    std::replace(flag.begin(), flag.end(), '_', '-');
    append_item(text, flag + " " + setting.second);
  }
  return text;
}

Contents read_folders(const std::vector<fs::path>& folders) {
  require(!folders.empty(), "a report needs at least one folder");
  Contents contents;
  for (const fs::path& folder : folders) {
    require(fs::is_directory(folder), "{} {}", folder.string(),
            fs::exists(folder) ? "is not a folder" : "does not exist");
    if (add_folder(folder, contents)) continue;
    std::set<fs::path> children;
    for (const fs::directory_entry& child : fs::directory_iterator(folder)) {
      if (child.is_directory()) children.insert(child.path());
    }
    bool has_any = false;
    for (const fs::path& child : children) has_any |= add_folder(child, contents);
    require(has_any, "{} is not a run or a sweep: neither it nor a folder in it has {}",
            folder.string(), "run.json or sweep.json");
  }

  std::multiset<std::string> names;
  for (const Run& run : contents.runs) names.insert(name_of_folder(run.folder));
  for (Run& run : contents.runs) {
    run.name = name_of_folder(run.folder);
    if (names.count(run.name) > 1) run.name = run.folder.string();
  }
  return contents;
}

}  // namespace clearhead::reporting
