#include "lab/runs/run_record.hpp"

#include "autograd/ops/layout.hpp"
#include "lab/support/hash.hpp"
#include "lab/support/json_file.hpp"
#include "tensor/create.hpp"
#include "tensor/threads.hpp"

namespace clearhead {
namespace {

// Also returns the run's flags that this program lacks.
std::pair<RunSetup, Setting::Words> setup_of(const Json& run, const std::filesystem::path& folder,
                                             const Plugins& plugins) {
  const std::string file = (folder / "run.json").string();
  RunSetup settings;
  settings.plugins = plugins;
  reading(file, [&] {
    settings.task = run.value("task", text_task);
    settings.init = run.value("init", "");
    settings.tokenizer = run.value("tokenizer", "");
    settings.family = run.value("family", "");
    settings.source_hash = run.value("source_hash", "");
    settings.first_format = run.value("first_format", run_format);
  });
  settings.read_sources(std::filesystem::exists(folder / "model") ? folder / "model" : "");
  const Settings table = settings.table();
  for (const Setting& setting : table) {
    if (setting.former_value) setting.set({*setting.former_value});
  }
  const Setting::Words unknown =
      reading(file, [&] { return settings_from_json(table, settings_of(run)); });
  return {settings, unknown};
}

}  // namespace

Json describe_run(RunSetup settings) {
  Settings table = settings.table();
  // A run of text can then be resumed by a program that lacks this one's tasks.
  std::erase_if(table, [&](const Setting& setting) {
    return settings.is_text() && setting.section == HelpSection::task;
  });
  Json run = settings_to_json(table);
  run.update({{"format", run_format},
              {"version", CLEARHEAD_VERSION},
              {"data_bytes", settings.data_bytes},
              {"data_hash", settings.data_hash}});
  if (!settings.source_hash.empty()) run["source_hash"] = settings.source_hash;
  if (settings.first_format != run_format) run["first_format"] = settings.first_format;
  return run;
}

void require_same_on_every_rank(const Ranks& ranks, const std::vector<Json>& runs) {
  if (ranks.count() == 1) return;
  Hash data, sources, settings;
  for (Json run : runs) {
    data.add(run["data_hash"].dump());
    sources.add(run["source_hash"].dump());
    for (const char* local :
         {"data", "val_data", "encoding", "init", "tokenizer", "threads", "device"})
      run.erase(local);
    settings.add(json_line(settings_of(run)));
  }
  for (const auto& [hash, what] :
       {std::pair(settings, "their settings"), std::pair(data, "the text that --data gives them"),
        std::pair(sources, "what --init or --tokenizer holds")}) {
    const Tensor own = full(
                     {}, static_cast<double>(std::stoll(hash.hexadecimal().substr(3), nullptr, 16)),
                     DType::f64),
                 leaders = clone(own);
    ranks.broadcast(leaders);
    const double differing = ranks.sum(own.item() != leaders.item() ? 1 : 0);
    require(differing == 0, "{} of the {} ranks differ from the first in {}", differing,
            ranks.count(), what);
  }
}

RunSetup read_run_setup(const std::filesystem::path& folder, const Plugins& plugins) {
  auto [settings, unknown] = setup_of(read_run(folder), folder, plugins);
  for (const std::string& flag : unknown) {
    refuse(
        "{}: it has {}, which this program lacks; build that plugin in with ./run --with FILE.cpp",
        (folder / "run.json").string(), flag);
  }
  settings.machine.threads = std::min<int64_t>(settings.machine.threads, thread_count());
  return settings;
}

Json read_whole_run(const std::filesystem::path& folder, const Plugins& plugins) {
  Json run = read_run(folder);
  RunSettings any;
  any.plugins = plugins;
  any.task = reading(folder.string(), [&] { return run.value("task", text_task); });
  const Settings table = any.table();
  const auto is_recorded = [&](const Setting& known) { return run.contains(json_key(known.name)); };
  if (std::all_of(table.begin(), table.end(), is_recorded)) return run;
  const Json whole = settings_to_json(setup_of(run, folder, plugins).first.resolved().table());
  run.insert(whole.begin(), whole.end());
  return run;
}

}  // namespace clearhead
