#include "lab/foreign/logs.hpp"

#include "lab/foreign/merge.hpp"
#include "lab/records/diagnosis.hpp"
#include "lab/records/run_file.hpp"
#include "lab/support/byte_source.hpp"
#include "lab/support/host_memory.hpp"
#include "lab/support/json_file.hpp"
#include "lab/support/text.hpp"

namespace clearhead::foreign {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

Paths children_of(const fs::path& folder, const std::function<bool(const fs::path&)>& is_wanted) {
  Paths children;
  for (const fs::path& child :
       fs::directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    if (!child.filename().string().starts_with('.') && is_wanted(child)) children.push_back(child);
  }
  std::ranges::sort(children);
  return children;
}

bool is_event_file(const fs::path& path) {
  return path.filename().string().find("tfevents") != std::string::npos &&
         fs::is_regular_file(path);
}

// A Trainer saves its whole history in each checkpoint, and beside them if it is asked to.
fs::path newest_trainer_state(const fs::path& folder) {
  std::map<int64_t, fs::path> by_step;
  for (const fs::path& child : children_of(folder, [](const fs::path& path) {
         return path.filename().string().starts_with("checkpoint-") && fs::is_directory(path) &&
                fs::exists(path / "trainer_state.json");
       })) {
    by_step[std::strtoll(child.filename().string().substr(11).c_str(), nullptr, 10)] =
        child / "trainer_state.json";
  }
  fs::path beside = folder / "trainer_state.json";
  if (by_step.empty()) return beside;
  // A later job may have gone on from there. The history only grows, so the longer is the newer.
  const fs::path& last = by_step.rbegin()->second;
  return fs::exists(beside) && fs::file_size(beside) >= fs::file_size(last) ? beside : last;
}

// Event files are named by the time at which they were begun, so they sort into that order.
Paths log_files_in(const fs::path& folder) {
  for (const fs::path& path :
       {newest_trainer_state(folder), folder / "metrics.jsonl", folder / "metrics.csv"}) {
    if (fs::exists(path)) return {path};
  }
  return children_of(folder, is_event_file);
}

bool is_ours(const fs::path& folder) {
  return holds_run(folder) || fs::exists(folder / "sweep.json");
}

void add_logs_below(const fs::path& folder, int depth, Paths& logs) {
  for (const fs::path& child : children_of(folder, [](const fs::path& path) {
         std::error_code unreadable;
         return fs::is_directory(path, unreadable) && !fs::is_empty(path, unreadable) &&
                !unreadable;
       })) {
    if (is_ours(child)) continue;
    if (is_log(child)) {
      logs.push_back(child);
    } else if (depth > 1) {
      add_logs_below(child, depth - 1, logs);
    }
  }
}

std::vector<Table> tables_in_file(const fs::path& path, bool is_json) {
  constexpr double bytes_in_memory = 20;  // for each byte of text, once it has been parsed
  std::string text;
  append_text_file(path, "UTF-8", text, {.unpacks = true});
  require_host_memory(bytes_in_memory * static_cast<double>(text.size()), path.string());
  const size_t start = text.find_first_not_of(" \t\n");
  require(is_json || start != text.npos, "{} is empty", path.string());
  if (!is_json && text[start] != '{' && text[start] != '[')
    return reading(path.string(), [&] { return tables_in_csv(text); });
  std::vector<Table> tables;
  tables.push_back(reading(path.string(), [&] { return table_in_json(text); }));
  return tables;
}

// A log does not say whether its model was pretrained. The model's config may be beside it.
Json settings_beside(const fs::path& log) {
  Json settings = {{"init", "unknown"}, {"log", log.string()}};
  const fs::path path = log.parent_path() / "config.json";
  if (log.filename() != "trainer_state.json" || !fs::exists(path)) return settings;
  const Json config = read_json_object(path);
  for (const auto& [ours, theirs] :
       {std::pair("model", "model_type"), std::pair("vocab_size", "vocab_size"),
        std::pair("softcap", "attn_logit_softcapping")}) {
    if (has_entry(config, theirs)) settings[ours] = config[theirs];
  }
  return settings;
}

RunResult result_of(RunResult run, ImportedLog log) {
  Diagnosis diagnosis(run.settings);
  for (const Json& line : log.lines) {
    diagnosis.observe(line);
    run.steps = line["step"];
    std::map<std::string, std::vector<double>> numbers;
    for_each_number(line, [&](const std::string& name, const auto& /*place*/, double value) {
      if (name == "val_loss" || name == "max_logit" || name == "entropy")
        numbers[name].push_back(value);
    });
    if (numbers.contains("val_loss")) run.val_loss = numbers["val_loss"][0];
    if (numbers.contains("max_logit")) run.max_logit = std::ranges::max(numbers["max_logit"]);
    if (numbers.contains("entropy")) run.entropy = Spread::of(numbers["entropy"]).mean;
  }
  run.diagnosis = diagnosis.sentences();
  run.imported = std::make_shared<ImportedLog>(std::move(log));
  return run;
}

}  // namespace

bool is_log(const fs::path& path) {
  if (!fs::is_directory(path)) return true;
  if (!holds_run(path)) return !is_ours(path) && !log_files_in(path).empty();
  return !fs::exists(path / "summary.json") && !read_run(path).contains("data_hash");
}

Paths logs_below(const fs::path& folder) {
  Paths logs;
  add_logs_below(folder, 3, logs);
  return logs;
}

Paths loose_logs_in(const fs::path& folder) {
  return children_of(folder, [](const fs::path& path) {
    const fs::path ending = unpacked_name(path).extension();
    return (ending == ".csv" || ending == ".tsv" || ending == ".jsonl") &&
           fs::is_regular_file(path);
  });
}

std::vector<RunResult> read_log(const fs::path& path, const NameMap& names) {
  const bool is_run = fs::is_directory(path) && holds_run(path);
  const Paths files = is_run                   ? Paths{path / "metrics.jsonl"}
                      : fs::is_directory(path) ? log_files_in(path)
                                               : Paths{path};
  require(files[0] == path || fs::is_regular_file(files[0]) || !fs::exists(files[0]),
          "{} is not a file", files[0].string());
  RunResult run;
  run.folder = path;
  run.settings = is_run ? read_run(path) : settings_beside(files[0]);
  if (!is_run || run.settings.contains("writer")) run.status = "logged";  // it may have ended

  std::vector<Table> tables;
  if (is_event_file(files[0])) {
    tables.push_back(table_in_events(files));
  } else {
    tables =
        fs::exists(files[0]) ? tables_in_file(files[0], is_run) : std::vector{Table{"JSON Lines"}};
  }
  std::vector<RunResult> runs;
  for (Table& table : tables) {
    run.name = table.run;
    table.may_pad_with_null &= !is_run;
    runs.push_back(reading(files[0].string(),
                           [&] { return result_of(run, merge_rows(std::move(table), names)); }));
  }
  return runs;
}

}  // namespace clearhead::foreign
