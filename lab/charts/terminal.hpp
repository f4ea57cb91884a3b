// Charts, tables and numbers, as text for a terminal.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace clearhead::charts {

bool is_terminal(std::FILE* stream);

struct StepSeries {
  std::string name;
  std::vector<double> values;  // one for each step, from step 1
};

// Up to two series. Colour is added where `stream` is a terminal and NO_COLOR is not set.
void draw_chart(std::FILE* stream, const std::string& title, const std::vector<StepSeries>& series,
                bool logarithmic);

// Three figures or so, with commas in the thousands: 0.0312, 17.2, 170,000.
std::string readable(double number);
// Such as "45 s", "12 min" or "3.5 h".
std::string duration_text(double seconds);
// With each column as wide as its widest cell.
std::string table_text(const std::vector<std::vector<std::string>>& rows, size_t gap = 3);
// Breaks lines at spaces, and indents them.
std::string wrapped(std::string_view text, size_t indent = 0, size_t line_width = 80);

}  // namespace clearhead::charts
