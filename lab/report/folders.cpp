#include "lab/report/folders.hpp"

#include "lab/records/run_file.hpp"
#include "lab/support/console.hpp"

namespace clearhead::reporting {
namespace {

namespace fs = std::filesystem;

bool holds_sweep(const fs::path& folder) { return fs::exists(folder / "sweep.json"); }

// The folder itself, if it is a run or a sweep or has none directly within it.
std::set<fs::path> members_of(const fs::path& folder) {
  require(fs::exists(folder), "{} does not exist", folder.string());
  std::set<fs::path> members;
  if (fs::is_directory(folder) && !holds_sweep(folder) && !holds_run(folder)) {
    for (const fs::path& child : fs::directory_iterator(folder)) {
      if (fs::is_directory(child) && (holds_sweep(child) || holds_run(child)))
        members.insert(child);
    }
  }
  return members.empty() ? std::set{folder} : members;
}

void add_folder(const fs::path& folder, Contents& contents) {
  require(fs::is_directory(folder), "{} is not a folder", folder.string());
  if (holds_sweep(folder)) return contents.sweeps.push_back(read_sweep(folder));
  require(holds_run(folder),
          "{} is not a run or a sweep: neither it nor a folder in it has run.json or sweep.json",
          folder.string());
  contents.runs.push_back(read_run_result(folder));
}

}  // namespace

std::string name_of_folder(const fs::path& folder) {
  const fs::path full = folder.filename() == "." ? fs::weakly_canonical(folder)
                                                 : fs::absolute(folder).lexically_normal();
  return (full.has_filename() ? full : full.parent_path()).filename().string();
}

Contents read_folders(const std::vector<fs::path>& folders) {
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
      add_folder(folder, contents);
    } catch (const InputError& error) {
      if (++damaged == members.size()) throw;
      print_note("The report leaves out {}\n", error.what());
      RunResult& run = contents.runs.emplace_back();
      run.folder = folder;
      run.status = "damaged";
      run.diagnosis = {fmt::format("This folder cannot be read: {}", error.what())};
    }
  }

  std::multiset<std::string> names;
  for (const RunResult& run : contents.runs) names.insert(name_of_folder(run.folder));
  for (RunResult& run : contents.runs) {
    run.may_be_damaged = members.size() > 1;
    run.name = name_of_folder(run.folder);
    if (names.count(run.name) > 1) run.name = run.folder.string();
  }
  for (SweepResults& sweep : contents.sweeps) {
    for (SweepVariant& variant : sweep.variants)
      variant.name = shortened(variant.name, 200, 1);  // every chart repeats it
  }
  return contents;
}

}  // namespace clearhead::reporting
