#include "lab/charts/chart.hpp"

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

}  // namespace clearhead::charts
