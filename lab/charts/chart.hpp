// Series of points, and three ways to draw them.
#pragma once

#include "lab/charts/axis.hpp"
#include "lab/charts/figure.hpp"

namespace clearhead::charts {

struct Point {
  double x, y;                             // a y that is not finite is a cross at the top
  double low = no_value, high = no_value;  // the spread over seeds
  double seeds = no_value, diverged = 0;   // counts
};

// The mean of those that are finite, with their range if there are several.
Point point_over_seeds(double x, const std::vector<double>& values);

struct Series {
  std::string name;
  size_t style = 0;  // the same wherever on the page this variant, run or layer appears
  std::vector<Point> points = {};
  bool is_bound = false;  // on the series of the same style
};

struct Quantity {
  std::string label;   // on the axis
  std::string column;  // in the CSV
  Scale scale = Scale::automatic;
};

struct Chart {
  Caption caption;
  std::string subject;  // what each series is: "run", "variant"
  Quantity x, y;
  std::vector<Series> series = {};
  std::string spread = {};      // what low and high are. Empty for points that come from one run.
  std::string bound = "bound";  // what a dotted line is
};

// A user's word, such as a score's name, made fit for a Caption's name.
std::string file_name_of(std::string word);

// Beyond this, lines and colours are too many to follow.
constexpr size_t most_series = 32;

// Every series on one pair of axes.
Figure draw_lines(const Chart& chart);
// A small panel for each series, with the others behind it in grey. Two columns wide.
Figure draw_panels(const Chart& chart);
// A labelled row for each series, which has one point. Its y lies along the row.
Figure draw_rows(const Chart& chart);

// What the three share: a figure with the chart's numbers, and the axis that covers them.
Figure figure_with_numbers(const Chart& chart);
Axis value_axis(const Chart& chart, int room);
bool is_crossed(const Point& point);

}  // namespace clearhead::charts
