#include "lab/records/results.hpp"

#include <numeric>

#include "lab/records/diagnosis.hpp"
#include "lab/records/metrics.hpp"
#include "lab/records/run_file.hpp"
#include "lab/records/summary.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

std::string joined_names(const std::string& first, const std::string& second) {
  return first + (first.empty() || second.empty() ? "" : ", ") + second;
}

double lowest_of(const ByRate& values) {
  double lowest = HUGE_VAL;
  for (const auto& [rate, value] : values) lowest = std::min(lowest, value);
  return lowest;
}

double mean_over_rates(const ByRate& values) {
  double total = 0;
  for (const auto& [rate, value] : values) total += value;
  return total / static_cast<double>(values.size());
}

RunResult run_in_row(const Json& row, const fs::path& folder) {
  RunResult run;
  run.name = value_or<std::string>(row, "dir", "");
  const fs::path inside = fs::path(run.name).lexically_normal();
  require(!inside.empty() && inside.is_relative() && *inside.begin() != "..",
          "the run {} is not inside the sweep's folder", excerpt(run.name));
  run.folder = folder / inside;
  run.lr = number_entry(row, "lr");
  require(run.lr > 0, "the run {} needs an \"lr\" above 0", excerpt(run.name));
  run.seed = value_or<int64_t>(row, "seed", 0);
  run.status = value_or<std::string>(row, "status", run.status);
  run.val_loss = number_entry(row, "val_loss");
  run.max_logit = number_entry(row, "max_logit");
  run.untrained_loss =
      number_entry(row, row.contains("untrained_loss") ? "untrained_loss" : "initial_loss");
  run.scores = scores_in(row);
  run.may_be_damaged = true;
  return run;
}

// For a variant that nothing sets apart.
std::string plain_name(const SweepVariant& variant) {
  const Json& form = variant.settings["qk_norm"];
  return form.is_null() ? "all runs" : "qk-norm " + value_text(form);
}

// An arm's name already says what sets it apart from the other arms, and a family's does too.
void name_variants(std::vector<SweepVariant>& variants, bool qk_norm_is_swept) {
  std::map<Json, std::vector<Json>> by_arm;
  for (const SweepVariant& variant : variants)
    by_arm[variant.settings["arm"]].push_back(variant.settings);
  for (SweepVariant& variant : variants) {
    Json chosen = variant.settings;
    if (chosen.contains("family") && !qk_norm_is_swept) chosen.erase("qk_norm");
    variant.name = joined_names(chosen["arm"], distinguishing(chosen, by_arm[chosen["arm"]]));
    if (variant.name.empty()) variant.name = plain_name(variant);
  }
}

// A sweep.json without "untrained_loss" capped a fine-tuned run at the loss of its trained model.
double untrained_loss_in_format_1(const RunResult& run) {
  const fs::path config = run.folder / "model/config.json";
  if (value_or<std::string>(run.settings, "init", "").empty() || !fs::exists(config))
    return run.untrained_loss;
  return std::log(number_entry(read_json_object(config), "vocab_size"));
}

// The median of the last 20 steps, for a run that was never validated.
double last_training_loss(const fs::path& folder) {
  std::vector<double> losses;
  try {
    read_metrics(folder / "metrics.jsonl", [&](const Json& line) {
      if (line.value("loss", Json()).is_number()) losses.push_back(line["loss"]);
      if (losses.size() > 20) losses.erase(losses.begin());
      return true;
    });
  } catch (const InputError&) {
    return NAN;  // the report says why, when it draws the run
  }
  return median_of(losses);
}

}  // namespace

Spread Spread::of(const std::vector<double>& values) {
  if (values.empty()) return {};
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, values.size() > 1 ? std::sqrt(squares / (count - 1)) : NAN, values.size()};
}

Spread spread_of(const BySeed& values) {
  std::vector<double> finite;
  for (const auto& [seed, value] : values) {
    if (std::isfinite(value)) finite.push_back(value);
  }
  return Spread::of(finite);
}

BySeed SweepVariant::over_rates(const Measure& measure,
                                const std::function<double(const ByRate&)>& reduce) const {
  std::map<int64_t, ByRate> seeds;
  for (const auto& [rate, at_rate] : runs) {
    for (const RunResult* run : at_rate) {
      if (run->has_ended()) seeds[run->seed][rate] = measure(*run);
    }
  }
  BySeed reduced;
  for (const auto& [seed, values] : seeds) {
    if (values.size() == runs.size()) reduced[seed] = reduce(values);
  }
  return reduced;
}

BySeed SweepVariant::best_loss() const { return over_rates(&RunResult::capped_loss, lowest_of); }
BySeed SweepVariant::mean_loss() const {
  return over_rates(&RunResult::capped_loss, mean_over_rates);
}

BySeed SweepVariant::sensitivity() const {
  if (runs.size() < 2) return {};
  return over_rates(&RunResult::capped_loss, [](const ByRate& losses) {
    return mean_over_rates(losses) - lowest_of(losses);
  });
}

SweepResults results_of(const Json& sweep_file, const fs::path& folder) {
  require_known_format(sweep_file, sweep_format);
  const auto swept = value_or<std::set<std::string>>(sweep_file, "swept", {});
  const auto rows = value_or<Json::array_t>(sweep_file, "runs", {});
  require(!rows.empty() && rows.size() <= most_runs, "it lists {} runs, and 1 to {} are allowed",
          rows.size(), most_runs);
  SweepResults sweep = {.folder = folder,
                        .runs = {},
                        .variants = {},
                        .rates = {},
                        .predictions = value_or<Json::array_t>(sweep_file, "prediction", {})};
  std::map<Json, size_t> indices;
  std::set<double> rates;
  std::set<int64_t> seeds;
  for (const Json& row : rows) {
    RunResult& run = *sweep.runs.emplace_back(std::make_shared<RunResult>(run_in_row(row, folder)));
    Json settings = {{"arm", value_or<std::string>(row, "arm", "")},
                     {"qk_norm", row.value("qk_norm", Json())}};
    for (const std::string& key : swept) {
      if (key != "lr" && key != "seed") settings[key] = row.value(key, Json());
    }
    run.variant = indices.emplace(settings, indices.size()).first->second;
    if (run.variant == sweep.variants.size()) {
      sweep.variants.push_back({"",
                                settings,
                                number_entry(row, "parameters"),
                                number_entry(row, "block_parameters"),
                                number_entry(row, "width"),
                                {}});
    }
    sweep.variants[run.variant].runs[run.lr].push_back(&run);
    rates.insert(run.lr);
    seeds.insert(run.seed);
  }
  name_variants(sweep.variants, swept.contains("qk_norm"));
  sweep.rates.assign(rates.begin(), rates.end());
  sweep.seed_count = seeds.size();
  return sweep;
}

SweepResults read_sweep(const fs::path& folder) {
  const Json file = read_json_object(folder / "sweep.json");
  SweepResults sweep =
      reading((folder / "sweep.json").string(), [&] { return results_of(file, folder); });
  // The outcome of each run stays as sweep.json has it, so that every table of it agrees.
  for (const std::shared_ptr<RunResult>& run : sweep.runs) {
    if (run->status == "failed" || !holds_run(run->folder)) continue;
    try {
      run->settings = read_run(run->folder);
      if (!file["runs"][0].contains("untrained_loss"))
        run->untrained_loss = untrained_loss_in_format_1(*run);
      const RunResult own = read_run_result(run->folder);
      run->diagnosis = own.diagnosis;
      run->steps = own.steps;
      run->seconds = own.seconds;
      run->entropy = own.entropy;
    } catch (const InputError& error) {
      run->diagnosis = {fmt::format("A file of this run is damaged: {}", error.what())};
    }
  }
  return sweep;
}

RunResult read_run_result(const fs::path& folder) {
  RunResult run;
  run.folder = folder;
  run.settings = read_run(folder);
  const std::optional<RunSummary> summary = read_summary(folder);
  if (!summary) {  // it is going on, or was killed, or is another program's
    run.diagnosis = diagnose_metrics(folder / "metrics.jsonl", run.settings);
    return run;
  }
  run.status = summary->status_name();
  run.steps = static_cast<double>(summary->steps);
  run.seconds = summary->seconds;
  run.val_loss = summary->val_loss;
  run.max_logit = summary->max_logit;
  run.entropy = summary->entropy;
  run.untrained_loss = summary->initial_loss;
  run.scores = summary->scores;
  run.diagnosis = summary->diagnosis;
  return run;
}

SweepResults grouped_by_settings(const std::vector<RunResult>& runs) {
  Json rows = Json::array();
  std::set<std::string> swept;
  bool knows_rates = true;
  const Json* first = nullptr;
  for (const RunResult& run : runs) {
    if (!run.has_ended() || run.settings.contains("data_hash")) continue;
    if (first == nullptr) first = &run.settings;
    for (const Json* either : {first, &run.settings}) {
      for (const auto& entry : either->items()) {
        if (first->value(entry.key(), Json()) != run.settings.value(entry.key(), Json()))
          swept.insert(entry.key());
      }
    }
    const Json rate = run.settings.value("lr", run.settings.value("learning_rate", Json())),
               seed = run.settings.value("seed", Json());
    knows_rates &= rate.is_number() && rate > 0;
    Json& row = rows.emplace_back(run.settings);
    row.update(
        {{"dir", "run"},
         {"arm", ""},
         {"lr", rate},
         {"seed", seed.is_number() ? seed : Json(0)},
         {"status", run.status},
         {"val_loss", std::isnan(run.val_loss) ? last_training_loss(run.folder) : run.val_loss},
         {"untrained_loss", run.untrained_loss},
         {"max_logit", run.max_logit},
         {"scores", run.scores}});
    for (const char* size : {"parameters", "block_parameters", "width"}) {
      if (!row.value(size, Json()).is_number()) row.erase(size);
    }
  }
  if (rows.size() < 2) return {};
  for (const char* key : {"learning_rate", "format", "version", "arm"}) swept.erase(key);
  // Runs that repeat their settings count as further seeds.
  std::map<Json, int64_t> repeats;
  for (Json& row : rows) {
    if (!knows_rates) row["lr"] = 1;
    Json cell = {row["lr"]};
    for (const std::string& key : swept) cell.push_back(row.value(key, Json()));
    if (!swept.contains("seed")) row["seed"] = repeats[cell]++;
  }
  SweepResults sweep = results_of({{"format", sweep_format}, {"swept", swept}, {"runs", rows}});
  sweep.knows_rates = knows_rates;
  return sweep;
}

std::set<std::string> score_names(const SweepResults& sweep) {
  std::set<std::string> names;
  for (const auto& run : sweep.runs) {
    for (const auto& [name, score] : run->scores) names.insert(name);
  }
  return names;
}

std::vector<const SweepVariant*> ranked_by_mean_loss(const SweepResults& sweep) {
  std::multimap<double, const SweepVariant*> by_loss;
  for (const SweepVariant& variant : sweep.variants) {
    if (spread_of(variant.sensitivity()).count > 0)
      by_loss.emplace(spread_of(variant.mean_loss()).mean, &variant);
  }
  std::vector<const SweepVariant*> ranked;
  ranked.reserve(by_loss.size());
  for (const auto& [loss, variant] : by_loss) ranked.push_back(variant);
  return ranked;
}

std::string distinguishing(const Json& settings, const std::vector<Json>& others) {
  std::string text;
  for (const auto& setting : settings.items()) {
    const bool differs = std::ranges::any_of(others, [&](const Json& other) {
      return other.value(setting.key(), Json()) != setting.value();
    });
    if (differs && !setting.value().is_null())
      text =
          joined_names(text, flag_of(setting.key()).substr(2) + " " + value_text(setting.value()));
  }
  return text;
}

Json recipe_of(Json settings) {
  size_t sizes = 0;
  for (const char* size : {"preset", "ladder", "layers", "width", "mlp"})
    sizes += settings.erase(size);
  // These go with the size where that is swept, and are otherwise part of a recipe.
  for (const char* shape : {"heads", "kv_heads", "q_rank", "kv_rank", "rope_dim"}) {
    if (sizes > 0) settings.erase(shape);
  }
  settings.erase("arm");
  return settings;
}

std::string recipe_name(const SweepResults& sweep, const SweepVariant& variant) {
  const Json recipe = recipe_of(variant.settings);
  std::string arm = variant.settings["arm"];  // which counts only if the whole recipe has it
  for (const SweepVariant& other : sweep.variants) {
    if (recipe_of(other.settings) == recipe && other.settings["arm"] != arm) arm = "";
  }
  std::vector<Json> rivals;
  for (const SweepVariant& other : sweep.variants) {
    if (arm.empty() || other.settings["arm"] == arm) rivals.push_back(other.settings);
  }
  const std::string name = joined_names(arm, distinguishing(recipe, rivals));
  return name.empty() ? plain_name(variant) : name;
}

}  // namespace clearhead
