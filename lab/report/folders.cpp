#include "lab/report/folders.hpp"

#include "lab/foreign/logs.hpp"
#include "lab/records/metrics.hpp"
#include "lab/records/run_file.hpp"
#include "lab/support/console.hpp"

namespace clearhead::reporting {
namespace {

namespace fs = std::filesystem;

bool holds_sweep(const fs::path& folder) { return fs::exists(folder / "sweep.json"); }

// The path itself, if it is a run, a sweep or a log, or has none within it. A Trainer's directory
// may hold the watcher's run, so those within come before a directory's own log.
std::set<fs::path> members_of(const fs::path& folder) {
  require(fs::exists(folder), "{} does not exist", folder.string());
  if (!fs::is_directory(folder) || holds_sweep(folder) || holds_run(folder)) return {folder};
  std::set<fs::path> members;
  for (const fs::path& child : fs::directory_iterator(folder)) {
    if (fs::is_directory(child) && (holds_sweep(child) || holds_run(child))) members.insert(child);
  }
  if (foreign::is_log(folder)) return members.empty() ? std::set{folder} : members;
  for (const fs::path& log : foreign::logs_below(folder)) members.insert(log);
  if (members.empty()) {
    for (const fs::path& log : foreign::loose_logs_in(folder)) members.insert(log);
  }
  return members.empty() ? std::set{folder} : members;
}

void add_folder(const fs::path& folder, const foreign::NameMap& names, Contents& contents) {
  if (holds_sweep(folder)) return contents.sweeps.push_back(read_sweep(folder));
  if (foreign::is_log(folder)) {
    for (RunResult& run : foreign::read_log(folder, names)) contents.runs.push_back(std::move(run));
    return;
  }
  require(holds_run(folder),
          "{} is not a run or a sweep, and holds no log: it has no run.json, sweep.json, "
          "trainer_state.json, TensorBoard events, CSV or JSON Lines",
          folder.string());
  contents.runs.push_back(read_run_result(folder));
}

}  // namespace

std::string name_of_folder(const fs::path& folder) {
  const fs::path full = folder.filename() == "." ? fs::weakly_canonical(folder)
                                                 : fs::absolute(folder).lexically_normal();
  return (full.has_filename() ? full : full.parent_path()).filename().string();
}

Contents read_folders(const std::vector<fs::path>& folders, const foreign::NameMap& names) {
  require(!folders.empty(), "a report needs at least one folder");
  std::vector<fs::path> members;
  for (const fs::path& folder : folders) {
    for (const fs::path& member : members_of(folder)) members.push_back(member);
  }
  require(members.size() <= most_runs, "a report takes at most {} folders, and these are {}",
          most_runs, members.size());

  Contents contents;
  size_t damaged = 0;
  for (const fs::path& folder : members) {
    try {
      add_folder(folder, names, contents);
    } catch (const InputError& error) {
      if (++damaged == members.size()) throw;
      print_note("Leaving out {}\n", error.what());
      RunResult& run = contents.runs.emplace_back();
      run.folder = folder;
      run.status = "damaged";
      run.diagnosis = {fmt::format("This folder cannot be read: {}", error.what())};
    }
  }

  require(names.empty() ||
              std::ranges::any_of(contents.runs, [](const auto& run) { return !!run.imported; }),
          "--map would have no effect, because no other program's log was read");

  std::multiset<std::string> short_names;
  for (const RunResult& run : contents.runs) short_names.insert(name_of_folder(run.folder));
  for (RunResult& run : contents.runs) {
    run.may_be_damaged = members.size() > 1;
    if (!run.name.empty()) continue;
    run.name = name_of_folder(run.folder);
    if (short_names.count(run.name) > 1) run.name = run.folder.string();
  }
  for (SweepResults& sweep : contents.sweeps) {
    for (SweepVariant& variant : sweep.variants)
      variant.name = shortened(variant.name, 200, 1);  // every chart repeats it
  }
  return contents;
}

void for_each_line(const RunResult& run, const std::function<void(const Json&)>& visit) {
  if (run.imported) {
    for (const Json& line : run.imported->lines) visit(line);
    return;
  }
  read_metrics(run.folder / "metrics.jsonl", [&](const Json& line) {
    visit(line);
    return true;
  });
}

}  // namespace clearhead::reporting
