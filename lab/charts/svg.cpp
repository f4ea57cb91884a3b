#include "lab/charts/svg.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace clearhead::charts {
namespace {

double to_tenths(double pixels) { return std::round(pixels * 10) / 10; }

}  // namespace

Svg::Svg(Figure& figure) : drawing_(figure.drawing) {
  constexpr double as_bold = 13;
  text(margin, 14, shortened(figure.caption.title, figure.width - 2 * margin, as_bold), "title");
  // Unicode has no subscript q.
  for (const char* matrix : {"W_q", "W_k"}) {
    const size_t found = drawing_.find(matrix);
    if (found == drawing_.npos) continue;
    drawing_.replace(found + 1, 2,
                     fmt::format(R"(<tspan class="subscript">{}</tspan>)", matrix[2]));
  }
}

void Svg::text(double x, double y, std::string_view content, std::string_view classes) {
  drawing_ += fmt::format(
      R"(<text x="{}" y="{}"{}>{}</text>)", to_tenths(x), to_tenths(y + 0.35 * font_size),
      classes.empty() ? "" : fmt::format(R"( class="{}")", classes), escaped(content));
}

void Svg::upright_text(double x, double y, std::string_view content, std::string_view classes) {
  begin_group("",
              fmt::format(R"svg( transform="translate({}) rotate(-90)")svg", coordinates(x, y)));
  text(0, 0, content, classes);
  end_group();
}

void Svg::line(double x1, double y1, double x2, double y2, std::string_view classes) {
  path(fmt::format("M{} {}", coordinates(x1, y1), coordinates(x2, y2)), classes);
}

void Svg::path(std::string_view data, std::string_view classes, std::string_view attributes) {
  drawing_ += fmt::format(R"(<path class="{}"{} d="{}"/>)", classes, attributes, data);
}

void Svg::rect(Box box, std::string_view classes, std::string_view attributes) {
  drawing_ += fmt::format(R"(<rect class="{}"{} x="{}" y="{}" width="{}" height="{}"/>)", classes,
                          attributes, to_tenths(box.left), to_tenths(box.top), to_tenths(box.width),
                          to_tenths(box.height));
}

void Svg::marker(double x, double y, size_t style) {
  // Five shapes and eight colours have no common factor, so forty series all differ.
  constexpr std::array shapes = {
      "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",  // circle
      "m-2.7-2.7h5.4v5.4h-5.4z",            // square
      "m0-3.8 3.6 6.2h-7.2z",               // triangle
      "m0-3.8 3.8 3.8-3.8 3.8-3.8-3.8z",    // diamond
      "m0 3.8 3.6-6.2h-7.2z",               // triangle, pointing down
  };
  path(fmt::format("M{}{}", coordinates(x, y), shapes[style % shapes.size()]), "marker");
}

void Svg::cross(double x, double y) {
  path(fmt::format("M{}m-4.5-4.5 9 9m0-9-9 9", coordinates(x, y)), "cross");
}

void Svg::begin_group(std::string_view classes, std::string_view attributes) {
  drawing_ += classes.empty() ? fmt::format("<g{}>", attributes)
                              : fmt::format(R"(<g class="{}"{}>)", classes, attributes);
}

void Svg::end_group() { drawing_ += "</g>\n"; }

std::string coordinates(double x, double y) {
  return fmt::format("{} {}", to_tenths(x), to_tenths(y));
}

std::string style_classes(size_t style) {
  constexpr size_t colours = 8, dashes = 4;
  return fmt::format("colour{} dash{}", style % colours, style / colours % dashes);
}

std::string tip(std::string_view text) { return fmt::format(R"( data-tip="{}")", escaped(text)); }

}  // namespace clearhead::charts
