#include "lab/charts/chart.hpp"

#include <algorithm>
#include <cmath>

namespace clearhead::charts {

Figure figure_with_numbers(const Chart& chart) {
  Figure figure = {.caption = chart.caption,
                   .columns = {chart.subject, chart.x.column, chart.y.column}};
  const bool over_seeds = !chart.spread.empty();
  if (over_seeds) figure.columns.insert(figure.columns.end(), {"low", "high", "seeds", "diverged"});
  for (const Series& series : chart.series) {
    RowGroup& group = figure.groups.emplace_back();
    group.name = series.is_bound ? fmt::format("{} ({})", series.name, chart.bound) : series.name;
    for (const Point& point : series.points) {
      std::string row = csv_number(point.x, 15) + ',' + csv_number(point.y);
      for (const double more : {point.low, point.high, point.seeds, point.diverged}) {
        if (over_seeds) row += ',' + csv_number(more);
      }
      group.rows.push_back(row);
    }
  }
  return figure;
}

Axis value_axis(const Chart& chart, int room) {
  std::vector<double> values;
  for (const Series& series : chart.series) {
    for (const Point& point : series.points)
      values.insert(values.end(), {point.y, point.low, point.high});
  }
  return {values, chart.y.scale, room};
}

bool is_crossed(const Point& point) { return point.diverged > 0 || !std::isfinite(point.y); }

Point point_over_seeds(double x, const std::vector<double>& values) {
  Point point = {.x = x, .y = 0, .low = HUGE_VAL, .high = -HUGE_VAL, .seeds = 0};
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    point.y += value;
    point.low = std::min(point.low, value);
    point.high = std::max(point.high, value);
    ++point.seeds;
  }
  point.y /= point.seeds;
  if (point.seeds < 2) point.low = point.high = no_value;
  return point;
}

std::string file_name_of(std::string word) {
  std::ranges::replace_if(
      word, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return word.substr(0, 64);
}

}  // namespace clearhead::charts
