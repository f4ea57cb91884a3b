#include "lab/report/report.hpp"

#include "lab/report/exports.hpp"
#include "lab/report/page.hpp"
#include "lab/support/output_folder.hpp"
#include "tensor/error.hpp"
#include "tensor/file.hpp"

namespace clearhead {
namespace reporting {
namespace {

std::string title_of(const std::vector<std::filesystem::path>& folders) {
  constexpr size_t most_named = 3;
  std::string title;
  for (size_t i = 0; i < std::min(folders.size(), most_named); ++i)
    append_item(title, name_of_folder(folders[i]));
  if (folders.size() > most_named)
    title += fmt::format(" and {} more", folders.size() - most_named);
  return title;
}

void require_signed(const std::filesystem::path& path, std::string_view flag,
                    std::string_view signature) {
  require(!std::filesystem::is_directory(path), "{} is a folder, and {} needs a file",
          path.string(), flag);
  require_replaceable(path, flag, [&](const std::filesystem::path& file) {
    std::string start(signature.size(), '\0');
    File(file, File::Mode::read).read(start.data(), std::ssize(start));
    return start == signature;
  });
}

void require_folder_or_nothing(const std::filesystem::path& folder) {
  std::filesystem::path nearest = std::filesystem::absolute(folder);
  while (!std::filesystem::exists(nearest)) nearest = nearest.parent_path();
  require(std::filesystem::is_directory(nearest), "{} is not a folder", nearest.string());
}

std::filesystem::path checked_parent(const std::filesystem::path& page, std::string_view flag,
                                     std::string_view signature) {
  require(page.has_filename(), "{} needs the name of a file, such as report.html", flag);
  require_signed(page, flag, signature);
  std::filesystem::path parent = std::filesystem::absolute(page).parent_path();
  require_folder_or_nothing(parent);
  return parent;
}

void write_charts(const Figures& figures, const std::filesystem::path& folder) {
  const auto path_of = [&](const Figure& figure, const char* ending) {
    return folder / (figure.caption.name + ending);
  };
  for (const Figure& figure : figures) {
    // A CSV has no place for a signature, so the chart beside it vouches for it.
    const std::filesystem::path svg = path_of(figure, ".svg"), csv = path_of(figure, ".csv");
    require_signed(svg, "--charts", svg_signature);
    require_replaceable(csv, "--charts",
                        [&](const auto& /*csv*/) { return std::filesystem::exists(svg); });
  }
  std::filesystem::create_directories(folder);
  for (const Figure& figure : figures) {
    replace_file(path_of(figure, ".svg"), standalone_svg(figure));
    replace_file(path_of(figure, ".csv"), csv_of(figure));
  }
}

void write_inspection(const Page& page, const ReportPaths& out) {
  if (!out.charts.empty()) write_charts(page.figures, out.charts);
  if (out.page.empty()) return;
  std::filesystem::create_directories(checked_parent(out.page, "--report", inspection_signature));
  replace_file(out.page, page.html);
}

}  // namespace
}  // namespace reporting

void write_report(const std::vector<std::filesystem::path>& folders,
                  const std::filesystem::path& out) {
  using namespace reporting;
  replace_file(out, make_page(title_of(folders), read_folders(folders)).html);
}

void write_own_report(const std::filesystem::path& folder) {
  write_report({folder}, folder / "report.html");
}

ReportSummary export_report(const std::vector<std::filesystem::path>& folders,
                            const ReportPaths& out,
                            const std::map<std::string, std::string>& names) {
  using namespace reporting;
  std::vector<std::filesystem::path> parents;
  if (!out.page.empty()) parents.push_back(checked_parent(out.page, "--out", page_signature));
  if (!out.csv.empty()) parents.push_back(checked_parent(out.csv, "--csv", csv_signature));
  for (const std::filesystem::path& folder : {out.charts, out.tensorboard}) {
    if (!folder.empty()) require_folder_or_nothing(folder);
  }

  const Contents contents = read_folders(folders, names);
  const std::vector<RunResult> runs = every_run(contents);
  const Page page = make_page(title_of(folders), contents);
  if (!out.charts.empty()) write_charts(page.figures, out.charts);
  for (const std::filesystem::path& parent : parents) std::filesystem::create_directories(parent);
  if (!out.page.empty()) replace_file(out.page, page.html);
  if (!out.csv.empty()) write_tidy_csv(runs, out.csv);
  if (!out.tensorboard.empty()) write_events(runs, out.tensorboard);

  ReportSummary summary = {contents.runs.size(), contents.sweeps.size(), page.html.size()};
  for (const SweepResults& sweep : contents.sweeps) summary.runs += sweep.runs.size();
  for (const Figure& figure : page.figures) summary.charts.push_back(figure.caption.name);
  for (const RunResult& run : runs) summary.diagnoses[run.name] = run.diagnosis;
  return summary;
}

void write_sections(const std::string& title, const std::vector<Section>& sections,
                    const std::filesystem::path& folder) {
  using namespace reporting;
  checked_parent(folder / "report.html", "--out", page_signature);
  const Page page = make_page(title, sections);
  write_charts(page.figures, folder / "charts");
  replace_file(folder / "report.html", page.html);
}

void require_replaceable_inspection(const std::filesystem::path& out) {
  reporting::checked_parent(out, "--report", reporting::inspection_signature);
}

void export_inspection(const std::vector<Inspection>& series, const TensorFile& patterns,
                       const ReportPaths& out) {
  using namespace reporting;
  write_inspection(make_page(series, patterns), out);
}

void export_inspection(const std::string& title, const std::vector<Section>& sections,
                       const ReportPaths& out) {
  using namespace reporting;
  write_inspection(make_page(title, sections, inspection_signature), out);
}

}  // namespace clearhead
