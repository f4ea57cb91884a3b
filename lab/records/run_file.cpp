#include "lab/records/run_file.hpp"

#include <fmt/ranges.h>

#include "lab/support/json_file.hpp"

namespace clearhead {
namespace {

const std::set<std::string> facts = {"format",       "version",         "data_bytes",
                                     "data_hash",    "source_hash",     "forked_from",
                                     "first_format", "attention_layers"};

// A user's plugin is in no table here, and is part of the recipe.
Effect effect_of(const std::string& key) {
  static const std::map<std::string, Effect> effects = [] {
    std::map<std::string, Effect> by_key;
    RunSettings any;
    for (const Setting& setting : any.table()) by_key[json_key(setting.name)] = setting.effect;
    return by_key;
  }();
  return effects.contains(key) ? effects.at(key) : Effect::recipe;
}

std::string text_identity(const Json& run) {
  return fmt::format("{} bytes with the hash {}", value_text(run.value("data_bytes", Json())),
                     value_text(run.value("data_hash", Json())));
}

// In format 1, "weight_decay" was of the kind that "decay" named, which was usually independent.
void migrate_from_format_1(Json& run) {
  const Json amount = run.value("weight_decay", Json(1e-4));
  const bool is_coupled = run.value("decay", Json()) == "coupled";
  run.erase("decay");
  run.update({{"format", 2},
              {"first_format", 1},
              {"weight_decay", is_coupled ? amount : Json(0.0)},
              {"independent_decay", is_coupled ? Json(0.0) : amount}});
}

}  // namespace

void require_known_format(const Json& file, int newest) {
  const double format = number_entry(file, "format");
  require(format >= 1, "it has no \"format\", so Clearhead did not write it");
  require(format <= newest, "it has format {}, and this Clearhead reads up to format {}", format,
          newest);
}

bool holds_run(const std::filesystem::path& folder) {
  return std::filesystem::exists(folder / "run.json");
}

Json read_run(const std::filesystem::path& folder) {
  require(holds_run(folder), "{} is not a run directory: it has no run.json", folder.string());
  Json run = read_json_object(folder / "run.json");
  reading((folder / "run.json").string(), [&] { require_known_format(run, run_format); });
  // Another program's run.json has no data_hash, and its keys have that program's meanings.
  if (run["format"] == 1 && run.contains("data_hash")) migrate_from_format_1(run);
  return run;
}

Json settings_of(Json run) {
  for (const std::string& key : facts) run.erase(key);
  return run;
}

std::string changes(const Json& before, const Json& after, std::initializer_list<Effect> effects) {
  const auto counts = [&](Effect effect) {
    return std::count(effects.begin(), effects.end(), effect) > 0;
  };
  std::vector<std::string> found;
  if (counts(Effect::recipe) && text_identity(before) != text_identity(after)) {
    found.push_back(
        fmt::format("the data from {} to {}", text_identity(before), text_identity(after)));
  }
  if (counts(Effect::sizes) &&
      before.value("source_hash", Json()) != after.value("source_hash", Json())) {
    found.emplace_back("what --init or --tokenizer holds");
  }
  for (const auto& item : after.items()) {
    if (facts.contains(item.key()) || !counts(effect_of(item.key()))) continue;
    const Json old = before.value(item.key(), Json());
    const Json no_source = "";
    // A model is known by what it holds, so it may have moved.
    const bool is_source = item.key() == "init" || item.key() == "tokenizer";
    if (old == item.value() || (is_source && old != no_source && item.value() != no_source))
      continue;
    found.push_back(fmt::format("{} from {} to {}", flag_of(item.key()), value_text(old),
                                value_text(item.value())));
  }
  return fmt::format("{}", fmt::join(found, ", "));
}

}  // namespace clearhead
