#include "lab/report/exports.hpp"

#include <cmath>

#include "lab/records/events.hpp"
#include "lab/support/console.hpp"
#include "tensor/json.hpp"

namespace clearhead::reporting {
namespace {

// Among several runs, one whose metrics are damaged is exported as far as they can be read.
void export_each(const std::vector<RunResult>& runs,
                 const std::function<void(const RunResult&)>& write) {
  for (const RunResult& run : runs) {
    try {
      if (!run.settings.empty()) write(run);
    } catch (const InputError& error) {
      if (!run.may_be_damaged) throw;
      print_note("The export of {} stops at {}\n", run.name, error.what());
    }
  }
}

}  // namespace

std::vector<RunResult> every_run(const Contents& contents) {
  std::vector<RunResult> runs = contents.runs;
  for (const SweepResults& sweep : contents.sweeps) {
    const bool is_alone = contents.sweeps.size() == 1 && contents.runs.empty();
    for (const auto& run : sweep.runs) {
      if (run->settings.empty()) continue;
      runs.push_back(*run);
      if (!is_alone) runs.back().name = name_of_folder(sweep.folder) + "/" + run->name;
    }
  }
  std::set<std::string> names;
  for (RunResult& run : runs) {
    const std::string stem = run.name;
    for (int copy = 2; !names.insert(run.name).second; ++copy)
      run.name = fmt::format("{}-{}", stem, copy);
  }
  return runs;
}

void write_tidy_csv(const std::vector<RunResult>& runs, const std::filesystem::path& path) {
  replace_file(path, [&](File& file) {
    file.write(csv_signature);
    export_each(runs, [&](const RunResult& run) {
      for_each_line(run, [&, cell = csv_cell(run.name)](const Json& line) {
        std::string rows;
        for_each_number(
            line, [&](const std::string& name, const std::vector<size_t>& place, double value) {
              std::string head;  // deeper lists have all their other indices here
              for (size_t i = 1; i < place.size(); ++i)
                append_item(head, std::to_string(place[i]), " ");
              rows += fmt::format("{},{},{},{},{},{}\n", cell, line["step"].get<int64_t>(),
                                  csv_cell(name), place.empty() ? "" : std::to_string(place[0]),
                                  head, std::isnan(value) ? "" : fmt::format("{}", value));
            });
        file.write(rows);
      });
    });
  });
}

void write_events(const std::vector<RunResult>& runs, const std::filesystem::path& folder) {
  std::set<std::filesystem::path> taken;
  export_each(runs, [&](const RunResult& run) {
    std::filesystem::path own = folder;
    for (const std::filesystem::path& part : std::filesystem::path(run.name).relative_path()) {
      if (runs.size() > 1 && part != "..") own /= part;
    }
    while (!taken.insert(own.lexically_normal()).second) own += "+";
    EventFile events(own, {});
    for_each_line(run, [&](const Json& line) { events.append(line); });
  });
}

}  // namespace clearhead::reporting
