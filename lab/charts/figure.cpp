#include "lab/charts/figure.hpp"

#include <fmt/format.h>

#include "lab/charts/styles.hpp"

namespace clearhead::charts {
namespace {

std::string svg_element(const Figure& figure, std::string_view styles) {
  return fmt::format(
      R"({0} width="{1:.0f}" height="{2:.0f}" viewBox="0 0 {1:.0f} {2:.0f}" role="img" )"
      R"(aria-label="{3}">{4}<rect class="paper" width="{1:.0f}" height="{2:.0f}" rx="4"/>)"
      "\n{5}</svg>\n",
      svg_signature, figure.width, figure.height, escaped(figure.caption.title), styles,
      figure.drawing);
}

std::string csv_header(const Figure& figure) {
  std::string header;
  for (const std::string& column : figure.columns) append_item(header, csv_cell(column), ",");
  return header;
}

}  // namespace

std::string standalone_svg(const Figure& figure) {
  return svg_element(figure, fmt::format("<style>\n{}@media {} {{\n{}}}\n</style>", chart_css,
                                         when_dark, dark_css));
}

std::string csv_of(const Figure& figure) {
  std::string csv = csv_header(figure) + "\n";
  for (const RowGroup& group : figure.groups) {
    const std::string first_cell = csv_cell(group.name);
    for (const std::string& row : group.rows) csv += fmt::format("{},{}\n", first_cell, row);
  }
  return csv;
}

std::string figure_html(const Figure& figure) {
  std::string numbers;
  for (const RowGroup& group : figure.groups) {
    std::string rows;
    for (const std::string& row : group.rows) append_item(rows, row, " ");
    numbers += fmt::format("<p data-name=\"{}\" data-cell=\"{}\">{}</p>\n", escaped(group.name),
                           escaped(csv_cell(group.name)), rows);
  }
  return fmt::format(
      "<figure id=\"{}\"{}><div class=\"scroll\">{}</div>{}<figcaption>{}</figcaption>\n"
      "<div class=\"numbers\" data-header=\"{}\" hidden>{}</div></figure>\n",
      figure.caption.name, figure.width > column_width ? " class=\"wide\"" : "",
      svg_element(figure, ""), figure.html_below, escaped(figure.caption.note),
      escaped(csv_header(figure)), numbers);
}

}  // namespace clearhead::charts
