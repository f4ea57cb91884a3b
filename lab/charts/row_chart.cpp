// draw_rows.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lab/charts/chart.hpp"
#include "lab/charts/svg.hpp"

namespace clearhead::charts {
namespace {

// Losses differ in their third decimal.
std::string value_label(double value) {
  if (value < 0) return "−" + value_label(-value);
  return value < 10 ? fmt::format("{:.3f}", value) : short_number(value);
}

std::string describe_row(const Series& series, const std::string& spread) {
  const Point& point = series.points[0];
  std::string text = fmt::format("{}: {}", series.name, csv_number(point.y));
  if (std::isfinite(point.low))
    text += fmt::format("; {}: {} to {}", spread, csv_number(point.low), csv_number(point.high));
  if (point.diverged > 0) text += fmt::format("; {} of {} diverged", point.diverged, point.seeds);
  return text;
}

}  // namespace

Figure draw_rows(const Chart& chart) {
  constexpr double widest_name = 140, value_column = 48;
  Figure figure = figure_with_numbers(chart);
  Svg svg(figure);
  double names = 0;
  for (const Series& series : chart.series)
    names = std::max(names, std::min(text_width(series.name, font_size), widest_name));
  const double pitch = chart.series.size() <= 6 ? 26 : 18, left = margin + names + 10;
  const Box box = {left, title_height + 4, column_width - left - value_column - margin,
                   pitch * static_cast<double>(chart.series.size())};
  const Axis axis = value_axis(chart, static_cast<int>(box.width / 36));
  figure.caption.note += axis.caveat();
  const auto x_of = [&](double value) { return box.left + axis.fraction(value) * box.width; };
  for (const Tick& tick : axis.ticks()) {
    const double x = x_of(tick.value);
    svg.line(x, box.top, x, box.bottom(), tick.value == 0 ? "axis" : "grid");
    svg.text(x, box.bottom() + 11, tick.label, "tick middle");
  }
  svg.line(box.left, box.bottom(), box.right(), box.bottom(), "axis");
  svg.text(box.left + box.width / 2, box.bottom() + 26, axis.name(chart.y.label), "middle");

  bool has_bars = false, has_crosses = false;
  double y = box.top + pitch / 2;
  for (const Series& series : chart.series) {
    const Point& point = series.points[0];
    svg.begin_group(style_classes(series.style), tip(describe_row(series, chart.spread)));
    svg.rect({margin, y - pitch / 2, column_width - 2 * margin, pitch}, "target");
    svg.text(left - 10, y, shortened(series.name, widest_name, font_size), "end");
    svg.text(column_width - margin, y, value_label(point.y), "tick end");
    if (std::isfinite(point.low)) svg.line(x_of(point.low), y, x_of(point.high), y, "whisker");
    const double x = std::isfinite(point.y) ? x_of(point.y) : box.right();
    if (is_crossed(point)) {
      svg.cross(x, y);
    } else {
      svg.marker(x, y, series.style);
    }
    svg.end_group();
    has_bars |= std::isfinite(point.low);
    has_crosses |= is_crossed(point);
    y += pitch;
  }

  std::string key = has_bars ? "Bars: " + chart.spread + "." : "";
  if (has_crosses) append_item(key, "×: diverged (any seed).", " ");
  svg.text(margin, box.bottom() + 43, key, "tick");
  figure.height = box.bottom() + (key.empty() ? 34 : 50) + margin;
  return figure;
}

}  // namespace clearhead::charts
