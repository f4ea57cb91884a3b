// One HTML page about runs and sweeps, made from their files alone. docs/report.md describes it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "lab/inference/inspection.hpp"

namespace clearhead {

// Each folder is a run, a sweep, or a folder of them. A reader of `out` never finds half a page.
void write_report(const std::vector<std::filesystem::path>& folders,
                  const std::filesystem::path& out);

// A run's or a sweep's own report.html.
void write_own_report(const std::filesystem::path& folder);

struct ReportSummary {
  size_t runs = 0, sweeps = 0, bytes = 0;
  std::vector<std::string> charts = {};  // their names
};

// The same for paths that a user chose, and unless `charts` is empty, each chart as NAME.svg and
// NAME.csv in that folder. Writes nothing if that would replace a file that no report wrote.
ReportSummary export_report(const std::vector<std::filesystem::path>& folders,
                            const std::filesystem::path& out, const std::filesystem::path& charts);

// The page of `inspect`, with sample_patterns() of the last model. It replaces only another such
// page.
void require_replaceable_inspection(const std::filesystem::path& out);
void export_inspection(const std::vector<Inspection>& series, const TensorFile& patterns,
                       const std::filesystem::path& out);

}  // namespace clearhead
