#include "lab/charts/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "lab/support/text.hpp"

namespace clearhead::charts {
namespace {

constexpr int chart_rows = 9;
constexpr int chart_columns = 66;

// Orange and blue, which colour-blind readers can tell apart; the marks differ too.
std::string mark(std::FILE* stream, size_t series) {
  const char* symbol = series == 0 ? "x" : "o";
  if (!is_terminal(stream) || std::getenv("NO_COLOR") != nullptr) return symbol;
  return fmt::format("\033[38;5;{}m{}\033[0m", series == 0 ? 208 : 33, symbol);
}

// The mean over the steps that fall in each column. NaN where a series has ended.
std::vector<double> column_heights(const StepSeries& series, size_t steps, bool logarithmic) {
  std::vector<double> heights;
  for (size_t column = 0; column < chart_columns; ++column) {
    const size_t first = column * steps / chart_columns;
    const size_t last = std::max(first + 1, (column + 1) * steps / chart_columns);
    double total = 0;
    for (size_t i = first; i < last; ++i)
      total += i < series.values.size() ? series.values[i] : std::nan("");
    const double average = total / static_cast<double>(last - first);
    heights.push_back(logarithmic ? std::log10(average) : average);
  }
  return heights;
}

}  // namespace

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

void draw_chart(std::FILE* stream, const std::string& title, const std::vector<StepSeries>& series,
                bool logarithmic) {
  size_t steps = 1;
  for (const StepSeries& one : series) steps = std::max(steps, one.values.size());
  std::vector<std::vector<double>> heights;
  double low = HUGE_VAL, high = -HUGE_VAL;
  for (const StepSeries& one : series) {
    for (const double height : heights.emplace_back(column_heights(one, steps, logarithmic))) {
      if (!std::isfinite(height)) continue;
      low = std::min(low, height);
      high = std::max(high, height);
    }
  }
  if (low > high) return fmt::print(stream, "{}: nothing finite to draw\n\n", title);
  const double row_height = std::max(high - low, 1e-9) / (chart_rows - 1);

  fmt::print(stream, "{}", title);
  for (size_t i = 0; i < series.size(); ++i)
    fmt::print(stream, "   {} {}", mark(stream, i), series[i].name);
  for (int row = chart_rows - 1; row >= 0; --row) {
    const double level = low + row * row_height;
    std::string line = fmt::format(
        "\n{:>10} |", row % 2 != 0 ? "" : readable(logarithmic ? std::pow(10, level) : level));
    for (size_t column = 0; column < chart_columns; ++column) {
      std::string cell = " ";
      for (size_t i = 0; i < series.size(); ++i) {
        const bool is_here = std::round((heights[i][column] - low) / row_height) == row;
        if (is_here && (cell == " " || column % 2 == 0))
          cell = mark(stream, i);  // overlaps alternate
      }
      line += cell;
    }
    fmt::print(stream, "{}", line.erase(line.find_last_not_of(' ') + 1));
  }
  fmt::print(stream, "\n{:>12}{}\n{:>18}{:>{}}\n\n", "+", std::string(chart_columns, '-'), "step 1",
             steps, chart_columns - 6);
}

std::string readable(double number) {
  if (!(999.5 <= number && number < 1e9)) return fmt::format("{:.3g}", number);
  const double unit = std::pow(10, std::floor(std::log10(number)) - 2);
  std::string digits = fmt::format("{:.0f}", std::round(number / unit) * unit);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

std::string duration_text(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", seconds);
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

std::string table_text(const std::vector<std::vector<std::string>>& rows, size_t gap) {
  std::map<size_t, size_t> widths;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], character_count(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      text += row[i] + std::string(widths[i] - character_count(row[i]) + gap, ' ');
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return printable(text);
}

std::string wrapped(std::string_view text, size_t indent, size_t line_width) {
  std::string result(indent, ' ');
  size_t column = indent;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    const size_t letters = character_count(word);
    if (column > indent) {
      const bool fits = column + 1 + letters <= line_width;
      result += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    result += word;
    column += letters;
  }
  return result + "\n";
}

}  // namespace clearhead::charts
