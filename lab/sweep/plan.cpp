#include "lab/sweep/plan.hpp"

#include <sstream>

#include "lab/records/results.hpp"
#include "lab/runs/idle_flags.hpp"
#include "lab/runs/run_folder.hpp"
#include "lab/runs/run_record.hpp"
#include "lab/support/console.hpp"
#include "lab/training/memory_estimate.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

// --data takes several words as one value. So it lists values only as one word that is not a path.
std::vector<Setting::Words> split_at_commas(const Setting& setting, const Setting::Words& words) {
  if ((setting.name == "data" || setting.name == "val-data") &&
      (words.size() != 1 || fs::exists(words[0])))
    return {words};
  std::vector<Setting::Words> values;
  std::istringstream list(words.at(0) + ",");
  for (std::string value; std::getline(list >> std::ws, value, ',');) values.push_back({value});
  return values;
}

// Each run as its arm's flags are set one after another.
std::vector<RunSetup> product_of(const RunSetup& base, const Arm& arm) {
  std::vector<RunSetup> runs = {base};
  const auto multiply_by = [&](const std::string& name) {
    if (!arm.values.contains(name)) return;
    for (RunSetup& run : std::exchange(runs, {})) {
      const Settings table = run.table();
      const auto setting = std::find_if(table.begin(), table.end(),
                                        [&](const Setting& s) { return s.name == name; });
      require(setting != table.end(), "--{} is not a flag of the task {}", name, run.task);
      for (const Setting::Words& value : arm.values.at(name)) {
        setting->set(value);
        runs.push_back(run);
      }
    }
  };
  // The other flags are laid over an initial model's settings. Seeds change fastest, and then
  // rates.
  const std::set<std::string> first = {"family", "init", "task", "tokenizer"};
  for (const std::string& name : first) multiply_by(name);
  for (RunSetup& run : runs) run.read_sources();
  for (const auto& [name, values] : arm.values) {
    if (!first.contains(name) && name != "lr" && name != "seed") multiply_by(name);
  }
  for (const char* name : {"lr", "seed"}) multiply_by(name);
  return runs;
}

// Each text is read once.
class Library {
 public:
  std::optional<Corpus> text_for(const RunSetup& run) {
    if (!run.is_text()) return std::nullopt;
    // The built-in stories grow with the context.
    const Json key = {run.data,
                      run.val_data,
                      run.encoding,
                      run.tokenizer.empty() ? run.init : run.tokenizer,
                      run.data.empty() ? run.model.context : 0,
                      run.data_format,
                      run.join_files,
                      run.text_field,
                      run.token_type,
                      run.vocabulary,
                      run.stories};
    if (!texts_.contains(key)) texts_.emplace(key, run.read_text());
    return texts_.at(key);
  }

 private:
  std::map<Json, Corpus> texts_;
};

// The flags that have lists. What differs only between arms is told by their names.
std::vector<std::string> swept_keys(const std::vector<Arm>& arms) {
  std::set<std::string> keys;
  for (const Arm& arm : arms) {
    for (const auto& [name, values] : arm.values) {
      if (values.size() > 1) keys.insert(json_key(name));
    }
  }
  return {keys.begin(), keys.end()};
}

// Builds the model, which is the test of whether its plugins go together.
int64_t count_parameters(const RunSetup& run) {
  if (!run.is_text()) return make_task(run)->model().parameter_count();
  const Unfilled only_counting;
  GPT model(run.model);
  add_plugins(model, run.plugins, run.plugin_flags);
  return model.parameter_count();
}

std::string folder_name(const PlannedRun& run) {
  std::string name = run.arm;
  const auto add = [&](const std::string& key) {
    const std::string value = key == "data" && !run.settings.data.empty()
                                  ? fs::path(run.settings.data[0]).stem().string()
                                  : value_text(run.record.at(key));
    name += fmt::format("{}{}={}", name.empty() ? "" : "_", flag_of(key).substr(2), value);
  };
  for (const auto& item : run.variant.items()) {
    if (item.key() != "arm") add(item.key());
  }
  add("lr");
  add("seed");
  const auto is_awkward = [](unsigned char letter) {
    return letter < 128 && std::isalnum(letter) == 0 && std::strchr("_-=.+", letter) == nullptr;
  };
  std::replace_if(name.begin(), name.end(), is_awkward, '-');
  if (name[0] == '.' || name[0] == '-') name[0] = '_';
  return name;
}

// By their folders' names. One that cannot be read fails by itself, when its turn comes.
std::map<std::string, Json> readable_runs(const fs::path& folder, const Plugins& plugins) {
  std::map<std::string, Json> runs;
  if (!fs::is_directory(folder)) return runs;
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    try {
      if (holds_run(entry)) runs.emplace(entry.filename(), read_whole_run(entry, plugins));
    } catch (const InputError&) {
      continue;
    }
  }
  return runs;
}

// A flag with one value may be idle in some of a sweep's runs, but not in all. A list of values
// must matter in every run, or else two variants would be the same.
class FlagUse {
 public:
  void add(const Arm& arm, const RunSetup& run) {
    const IdleFlags idle = idle_flags_of(run);
    for (const auto& [flag, values] : arm.values) {
      if (!idle.contains(flag)) {
        used_.insert(flag);
        continue;
      }
      require(values.size() == 1,
              "--{} would have no effect, because {}. To sweep it for some variants only, give "
              "each an --arm",
              flag, idle.at(flag));
      unused_.emplace(flag, idle.at(flag));
    }
  }

  void refuse_idle() const {
    for (const auto& [flag, reason] : unused_)
      require(used_.contains(flag), "--{} would have no effect, because {}", flag, reason);
  }

 private:
  std::set<std::string> used_;
  IdleFlags unused_;
};

// A preset only fills in sizes, so other flags can override all that tells two presets apart.
void require_distinct_presets(const Sweep& sweep) {
  std::set<Json> seen;
  for (const PlannedRun& run : sweep.runs) {
    Json record = run.record;
    record["preset"] = run.arm;
    require(seen.insert(record).second,
            "--preset would have no effect, because other flags set every size");
  }
}

}  // namespace

void keep_former_meanings(RunSetup& base, std::vector<Arm>& arms, const fs::path& folder) {
  const std::map<std::string, Json> stored = readable_runs(folder, base.plugins);
  if (stored.empty()) return;
  Settings table = base.table();
  std::erase_if(table, [](const Setting& setting) { return !setting.former_value; });
  settings_from_json(table, stored.begin()->second);
  if (stored.begin()->second.value("first_format", Json()) != 1) return;
  base.first_format = 1;

  // In format 1, --weight-decay was the independent kind, unless the sweep also gave --decay.
  std::set<Json> independent;
  for (const auto& [name, run] : stored) {
    if (run.value("weight_decay", Json()) != 0) return;
    independent.insert(run.value("independent_decay", Json()));
  }
  const auto is_repeated = [&](const Arm& arm) {
    return arm.values.contains("weight-decay") &&
           std::ranges::any_of(arm.values.at("weight-decay"), [&](const Setting::Words& value) {
             return independent.contains(std::strtod(value[0].c_str(), nullptr));
           });
  };
  if (std::ranges::none_of(arms, is_repeated)) return;
  print_note(
      "This sweep began when --weight-decay meant --independent-decay, and it keeps that "
      "meaning.\n");
  for (Arm& arm : arms) {
    if (arm.values.contains("weight-decay"))
      arm.values.emplace("independent-decay", arm.values.extract("weight-decay").mapped());
  }
}

Settings Arm::table(const Settings& checked) {
  Settings lists = checked;
  for (Setting& list : lists) {
    list.takes_commas = true;
    list.set = [this, one = list](const Setting::Words& words) {
      std::set<Setting::Value> seen;
      for (const Setting::Words& value : values[one.name] = split_at_commas(one, words)) {
        one.set(value);
        require(seen.insert(one.get()).second, "--{} lists {} twice", one.name, value[0]);
      }
    };
  }
  return lists;
}

Sweep plan_sweep(const RunSetup& base, const std::vector<Arm>& arms) {
  double count = 0;
  for (const Arm& arm : arms) {
    double product = 1;
    for (const auto& [name, values] : arm.values) product *= static_cast<double>(values.size());
    count += product;
  }
  require(count <= most_runs, "a sweep has at most {} runs, and this has {}", most_runs, count);

  Sweep sweep = {swept_keys(arms), {}};
  Library library;
  std::map<Json, int64_t> parameters;
  FlagUse flag_use;
  for (const Arm& arm : arms) {
    for (RunSetup& given : product_of(base, arm)) {
      const Json typed = settings_to_json(given.table());
      Json variant = {{"arm", arm.name}, {"qk_norm", typed.at("qk_norm")}};
      for (const std::string& key : sweep.swept) {
        if (key != "lr" && key != "seed") variant[key] = typed.value(key, Json());
      }
      Json lists = variant;
      lists.erase("arm");
      const std::string label =
          (arm.name.empty() ? "" : arm.name + ", ") + distinguishing(lists, {Json::object()});
      reading(label, [&] {
        const bool is_new = !parameters.contains(variant);
        if (is_new && !base.began_in_format_1()) flag_use.add(arm, given.resolved());
        if (is_new) require_enough_memory(given.resolved());
        const RunSetup settings = given.with_data(library.text_for(given));
        if (is_new) parameters[variant] = count_parameters(settings);
        sweep.runs.push_back(
            {arm.name, settings, describe_run(settings), variant, parameters[variant]});
      });
    }
  }
  flag_use.refuse_idle();
  if (sweep.sweeps("preset") && !base.began_in_format_1()) require_distinct_presets(sweep);
  return sweep;
}

// A run is known by its settings, so it is found again even when a wider sweep would name it anew.
void find_places(Sweep& sweep, const fs::path& folder) {
  std::map<std::string, Json> unclaimed = readable_runs(folder, sweep.runs[0].settings.plugins);
  std::set<std::string> taken;
  for (PlannedRun& run : sweep.runs) {
    const auto differences = [&](const Json& found) {
      return changes(found, run.record, {Effect::recipe, Effect::sizes});
    };
    const std::string name = folder_name(run);
    run.dir = name;
    for (int copy = 2; taken.contains(run.dir); ++copy) run.dir = fmt::format("{}-{}", name, copy);
    if (unclaimed.contains(run.dir)) {
      const std::string changed = differences(unclaimed[run.dir]);
      require(changed.empty(), "this sweep would change the run in {}: {}; choose another --out",
              (folder / run.dir).string(), changed);
      unclaimed.erase(run.dir);
    }
    taken.insert(run.dir);
  }
  for (PlannedRun& run : sweep.runs) {
    const auto is_same = [&](const auto& found) {
      return found.second.value("lr", Json()) == run.record.at("lr") &&
             found.second.value("seed", Json()) == run.record.at("seed") &&
             changes(found.second, run.record, {Effect::recipe, Effect::sizes}).empty();
    };
    const auto renamed = holds_run(folder / run.dir)
                             ? unclaimed.end()
                             : std::find_if(unclaimed.begin(), unclaimed.end(), is_same);
    if (renamed != unclaimed.end()) run.dir = unclaimed.extract(renamed).key();
    run.summary = summary_if_whole(folder / run.dir);
  }
}

void require_same_on_every_rank(const Ranks& ranks, const Sweep& sweep) {
  if (ranks.count() == 1) return;
  std::vector<Json> records;
  for (const PlannedRun& run : sweep.runs) records.push_back(run.record);
  require_same_on_every_rank(ranks, records);
}

}  // namespace clearhead
