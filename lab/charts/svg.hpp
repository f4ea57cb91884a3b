// The shapes that charts are made of. Their looks come from classes, in assets/chart.css.
#pragma once

#include "lab/charts/figure.hpp"

namespace clearhead::charts {

struct Box {
  double right() const { return left + width; }
  double bottom() const { return top + height; }

  double left, top, width, height;
};

// The space kept clear at a chart's edges, and the height that its title takes.
constexpr double margin = 8, title_height = 26;

class Svg {
 public:
  explicit Svg(Figure& figure);  // draws the title

  // `y` is the middle of the letters. The classes `middle` and `end` align the text.
  void text(double x, double y, std::string_view content, std::string_view classes = "");
  // Centred on the point, and read from below.
  void upright_text(double x, double y, std::string_view content,
                    std::string_view classes = "middle");
  void line(double x1, double y1, double x2, double y2, std::string_view classes);
  void path(std::string_view data, std::string_view classes, std::string_view attributes = "");
  void rect(Box box, std::string_view classes, std::string_view attributes = "");
  // Series differ in shape as well as in colour, so that they can be told apart in grey.
  void marker(double x, double y, size_t style);
  void cross(double x, double y);

  void begin_group(std::string_view classes, std::string_view attributes = "");
  void end_group();

 private:
  std::string& drawing_;
};

// "12.3 45", to a tenth of a pixel.
std::string coordinates(double x, double y);
// The classes that give a series its colour and, once the colours run out, its dashes.
std::string style_classes(size_t style);
// The attribute whose text page.js shows on hover.
std::string tip(std::string_view text);

}  // namespace clearhead::charts
