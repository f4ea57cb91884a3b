// One HTML page about runs and sweeps, made from their files alone. docs/report.md describes it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "lab/charts/figure.hpp"
#include "lab/inference/inspection.hpp"

namespace clearhead {

// Each folder is a run, a sweep, or a folder of them. A reader of `out` never finds half a page.
void write_report(const std::vector<std::filesystem::path>& folders,
                  const std::filesystem::path& out);

// A run's or a sweep's own report.html.
void write_own_report(const std::filesystem::path& folder);

struct ReportSummary {
  size_t runs = 0, sweeps = 0, bytes = 0;
  std::vector<std::string> charts = {};                            // their names
  std::map<std::string, std::vector<std::string>> diagnoses = {};  // by run
};

// Each is left out if it is empty.
struct ReportPaths {
  std::filesystem::path page;
  std::filesystem::path charts = {};  // a folder for each chart, as NAME.svg and NAME.csv
  std::filesystem::path csv = {}, tensorboard = {};
};

// The same for paths that a user chose. Writes nothing if that would replace a file that no report
// wrote. `names` is what other programs' logs call our metrics, as --map gives it.
ReportSummary export_report(const std::vector<std::filesystem::path>& folders,
                            const ReportPaths& out,
                            const std::map<std::string, std::string>& names = {});

struct Section {
  std::string heading;
  std::vector<std::string> paragraphs;
  charts::Figures figures = {};
};

// A page of someone else's words and charts, as report.html and charts/ in the folder.
void write_sections(const std::string& title, const std::vector<Section>& sections,
                    const std::filesystem::path& folder);

// The page of `inspect`, with sample_patterns() of the last model. It replaces only another such
// page.
void require_replaceable_inspection(const std::filesystem::path& out);
void export_inspection(const std::vector<Inspection>& series, const TensorFile& patterns,
                       const ReportPaths& out);
void export_inspection(const std::string& title, const std::vector<Section>& sections,
                       const ReportPaths& out);

}  // namespace clearhead
