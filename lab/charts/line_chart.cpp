// draw_lines and draw_panels.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lab/charts/chart.hpp"
#include "lab/charts/svg.hpp"

namespace clearhead::charts {
namespace {

constexpr double legend_row = 15, legend_sample = 24, below_plot = 36;

// A pair of axes in a box.
struct Plot {
  double x_of(double value) const { return box.left + x.fraction(value) * box.width; }
  double y_of(double value) const {
    return std::isfinite(value) ? box.bottom() - y.fraction(value) * box.height : box.top;
  }

  Box box;
  const Axis &x, &y;
};

Axis across_axis(const Chart& chart, int room) {
  std::vector<double> values;
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) values.push_back(point.x);
  }
  return {values, chart.x.scale, room};
}

// Where a plot can start, to the right of the axis's name and its ticks.
double left_of_plot(const Axis& y) {
  double widest = 0;
  for (const Tick& tick : y.ticks()) {
    const auto letters = static_cast<double>(characters_of(tick.label).size());
    widest = std::max(widest, 0.57 * font_size * letters);
  }
  return margin + 22 + std::max(widest, 18.0);
}

void draw_axes(Svg& svg, const Plot& plot, bool labels_y) {
  const Box& box = plot.box;
  for (const Tick& tick : plot.y.ticks()) {
    const double y = plot.y_of(tick.value);
    svg.line(box.left, y, box.right(), y, tick.value == 0 ? "axis" : "grid");
    if (labels_y) svg.text(box.left - 5, y, tick.label, "tick end");
  }
  for (const Tick& tick : plot.x.ticks()) {
    const double x = plot.x_of(tick.value);
    svg.line(x, box.bottom(), x, box.bottom() + 3, "axis");
    svg.text(x, box.bottom() + 11, tick.label, "tick middle");
  }
  svg.path(fmt::format("M{}v{}h{}", coordinates(box.left, box.top), box.height, box.width), "axis");
}

void name_axes(Svg& svg, const Chart& chart, const Plot& whole) {
  const Box& box = whole.box;
  const std::string name = whole.y.name(chart.y.label);
  svg.upright_text(margin + 5, box.top + box.height / 2,
                   shortened(name, box.height + 30, font_size));
  svg.text(box.left + box.width / 2, box.bottom() + 26, chart.x.label, "middle");
}

// It has a vertex for each point, in order, which is how page.js finds the one under the pointer.
std::string line_path(const Series& series, const Plot& plot) {
  std::string path;
  bool joins = false;
  for (const Point& point : series.points) {
    path += joins && std::isfinite(point.y) ? ' ' : 'M';
    path += coordinates(plot.x_of(point.x), plot.y_of(point.y));
    joins = std::isfinite(point.y);
  }
  return path;
}

void draw_spread(Svg& svg, const Series& series, const Plot& plot) {
  std::string upper, lower;
  size_t count = 0;
  for (const Point& point : series.points) {
    if (!std::isfinite(point.low)) continue;
    upper += coordinates(plot.x_of(point.x), plot.y_of(point.high)) + ' ';
    lower.insert(0, ' ' + coordinates(plot.x_of(point.x), plot.y_of(point.low)));
    ++count;
  }
  if (count > 0) svg.path(fmt::format("M{}{}z", upper, lower), count == 1 ? "whisker" : "band");
}

size_t named_series(const Chart& chart) {
  return std::count_if(chart.series.begin(), chart.series.end(),
                       [](const Series& series) { return !series.is_bound; });
}

bool has_markers(const Chart& chart, const Series& series) {
  const size_t most_points = named_series(chart) <= 8 ? 16 : 1;
  return !series.is_bound && (!chart.spread.empty() || series.points.size() <= most_points);
}

void draw_series(Svg& svg, const Chart& chart, size_t index, const Plot& plot) {
  const Series& series = chart.series[index];
  svg.begin_group("series " + style_classes(series.style),
                  fmt::format(R"( data-style="{}" data-group="{}")", series.style, index));
  draw_spread(svg, series, plot);
  const bool is_dense = series.points.size() > 40;
  svg.path(line_path(series, plot),
           series.is_bound ? "line bound" : (is_dense ? "line dense" : "line"));
  for (const Point& point : series.points) {
    const double x = plot.x_of(point.x), y = plot.y_of(point.y);
    if (is_crossed(point)) {
      svg.cross(x, y);
    } else if (has_markers(chart, series)) {
      svg.marker(x, y, series.style);
    }
  }
  svg.end_group();
}

// Entries flow from left to right, and on to the next row.
class Legend {
 public:
  Legend(Svg& svg, double top, double width) : svg_(svg), y_(top + legend_row / 2), width_(width) {}

  // Names in columns are easier to scan, when they are many.
  void add_series(const Chart& chart) {
    double widest = 0;
    for (const Series& series : chart.series) widest = std::max(widest, entry_width(series.name));
    const double room = width_ - 2 * margin;
    const double column = room / std::floor(room / std::min(widest, room / 2));
    const bool in_columns = named_series(chart) > 4;
    for (const Series& series : chart.series) {
      if (series.is_bound) continue;
      svg_.begin_group("key " + style_classes(series.style),
                       fmt::format(R"( data-style="{}"{})", series.style, tip(series.name)));
      const double x = add_name(series.name, in_columns ? column : entry_width(series.name));
      svg_.line(x, y_, x + 20, y_, "line");
      if (has_markers(chart, series)) svg_.marker(x + 10, y_, series.style);
      svg_.end_group();
    }
  }

  void add_line(const std::string& name, std::string_view classes) {
    const double x = add_name(name, entry_width(name));
    svg_.line(x, y_, x + 20, y_, classes);
  }

  // What the dots, crosses and bands mean, if the chart has any.
  void add_marks(const Chart& chart) {
    bool has_bound = false, has_cross = false, has_band = false;
    for (const Series& series : chart.series) {
      has_bound |= series.is_bound;
      for (const Point& point : series.points) {
        has_cross |= is_crossed(point);
        has_band |= std::isfinite(point.low);
      }
    }
    const auto add = [&](const std::string& name) { return add_name(name, entry_width(name)); };
    if (has_bound) add_line(chart.bound, "line bound");
    if (has_band) {
      const double x = add(chart.spread);
      svg_.rect({x, y_ - 4, 20, 8}, "band");
    }
    if (has_cross) {
      const double x = add(chart.spread.empty() ? "not finite" : "diverged (any seed)");
      svg_.cross(x + 10, y_);
    }
  }

  double bottom() const { return y_ + (x_ == margin ? -legend_row : legend_row) / 2; }

 private:
  static double entry_width(const std::string& name) {
    return legend_sample + text_width(name, font_size) + 9;
  }

  // Returns where the entry's sample goes.
  double add_name(const std::string& name, double width) {
    width = std::min(width, width_ - 2 * margin);
    if (x_ + width > width_ - margin + 0.5) {
      x_ = margin;
      y_ += legend_row;
    }
    svg_.rect({x_, y_ - legend_row / 2, width, legend_row}, "target");
    svg_.text(x_ + legend_sample, y_, shortened(name, width - legend_sample - 4, font_size));
    x_ += width;
    return x_ - width;
  }

  Svg& svg_;
  double x_ = margin, y_, width_;
};

}  // namespace

Figure draw_lines(const Chart& chart) {
  Figure figure = figure_with_numbers(chart);
  Svg svg(figure);
  const Axis x = across_axis(chart, 6), y = value_axis(chart, 6);
  const double left = left_of_plot(y), height = named_series(chart) > 8 ? 200 : 170;
  const Plot plot = {{left, title_height + 6, column_width - left - 2 * margin, height}, x, y};
  figure.caption.note += y.caveat();
  draw_axes(svg, plot, true);
  name_axes(svg, chart, plot);
  svg.begin_group("plot");
  svg.rect(plot.box, "target");
  for (size_t i = 0; i < chart.series.size(); ++i) draw_series(svg, chart, i, plot);
  svg.end_group();

  Legend legend(svg, plot.box.bottom() + below_plot, figure.width);
  legend.add_series(chart);
  legend.add_marks(chart);
  figure.height = legend.bottom() + margin;
  return figure;
}

Figure draw_panels(const Chart& chart) {
  constexpr size_t columns = 4;
  constexpr double gap = 12, heading = 18, height = 92, ticks = 22;
  Figure figure = figure_with_numbers(chart);
  figure.width = 2 * column_width;
  Svg svg(figure);
  const Axis x = across_axis(chart, 3), y = value_axis(chart, 5);
  const double left = left_of_plot(y), pitch = (figure.width - left) / columns;
  Box whole = {left, title_height + heading, figure.width - left - gap, 0};
  for (size_t i = 0; i < chart.series.size(); ++i) {
    const size_t row = i / columns, column = i % columns;
    const Plot plot = {
        {left + pitch * static_cast<double>(column),
         whole.top + (heading + height + ticks) * static_cast<double>(row), pitch - gap, height},
        x,
        y};
    whole.height = plot.box.bottom() - whole.top;
    svg.text(plot.box.left, plot.box.top - 11,
             shortened(chart.series[i].name, pitch - gap, font_size));
    draw_axes(svg, plot, column == 0);
    std::string others;
    for (const Series& series : chart.series) others += line_path(series, plot);
    svg.path(others, "backdrop");
    svg.begin_group("plot");
    svg.rect(plot.box, "target");
    draw_series(svg, chart, i, plot);
    svg.end_group();
  }
  name_axes(svg, chart, {whole, x, y});

  Legend legend(svg, whole.bottom() + below_plot, figure.width);
  legend.add_line("the others", "backdrop");
  legend.add_marks(chart);
  figure.height = legend.bottom() + margin;
  return figure;
}

}  // namespace clearhead::charts
