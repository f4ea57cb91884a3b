// The parts of a page that are text: diagnoses, results and settings, as HTML.
#pragma once

#include "lab/report/folders.hpp"

namespace clearhead::reporting {

using Runs = std::vector<const RunResult*>;

// <name>text</name>, with the text escaped.
std::string element(std::string_view name, std::string_view text);
// Closed until it is clicked.
std::string folded(std::string_view summary, std::string_view html);

// Empty if nothing went wrong.
std::string diagnoses_html(const Runs& runs);
// With a further column for each of `settings`.
std::string results_table(const Runs& runs, const std::vector<std::string>& settings);
std::vector<std::string> differing_settings(const Runs& runs);
std::string shared_settings_html(const Runs& runs);
// Each variant's mean loss at each rate, and its sensitivity.
std::string sweep_table(const SweepResults& sweep);

}  // namespace clearhead::reporting
