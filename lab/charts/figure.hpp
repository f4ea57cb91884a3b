// A drawn chart with its numbers, and the three forms that it is written in.
#pragma once

#include "lab/charts/markup.hpp"

namespace clearhead::charts {

// In CSS pixels. Set in a column 3.3 inches wide, the 11-pixel text is 7.3 points.
constexpr double column_width = 360;
constexpr double font_size = 11;

struct Caption {
  std::string name;   // of its files, so never a user's text
  std::string title;  // drawn in the chart
  std::string note;   // under it, on the page
};

// Rows that share their first cell, which a page therefore holds only once.
struct RowGroup {
  std::string name;
  std::vector<std::string> rows;  // of numbers, with commas between
};

struct Figure {
  Caption caption;
  double width = column_width, height = 0;
  std::string drawing = {};
  std::vector<std::string> columns = {};
  std::vector<RowGroup> groups = {};
  std::string html_below = {};
};

using Figures = std::vector<Figure>;

// How every chart's file starts, by which it can be told from a user's own.
constexpr std::string_view svg_signature =
    R"(<svg xmlns="http://www.w3.org/2000/svg" class="chart")";

// With its own styles and background, so that it is legible on any page.
std::string standalone_svg(const Figure& figure);
std::string csv_of(const Figure& figure);
// page.js reads the numbers in this, to show them on hover and to save them.
std::string figure_html(const Figure& figure);

}  // namespace clearhead::charts
