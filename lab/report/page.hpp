// Which runs are drawn together, and in what order the page shows them.
#pragma once

#include "lab/charts/figure.hpp"
#include "lab/report/folders.hpp"
#include "lab/report/report.hpp"

namespace clearhead::reporting {

// How every report starts, by which it can be told from a user's own file.
constexpr std::string_view page_signature = "<!DOCTYPE html>\n<!-- A Clearhead report. -->\n";
constexpr std::string_view inspection_signature =
    "<!DOCTYPE html>\n<!-- A Clearhead inspection. -->\n";

struct Page {
  std::string html;
  Figures figures;  // with names that all differ
};

Page make_page(const std::string& title, const Contents& contents);
Page make_page(const std::string& title, const std::vector<Section>& sections,
               std::string_view signature = page_signature);
Page make_page(const std::vector<Inspection>& series, const TensorFile& patterns);

}  // namespace clearhead::reporting
