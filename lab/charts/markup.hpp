// Text and numbers on their way into HTML, SVG and CSV. Whatever a user named passes through here.
#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace clearhead::charts {

constexpr double no_value = std::numeric_limits<double>::quiet_NaN();

// Valid UTF-8, in which characters that act instead of showing have become symbols, such as ␛.
std::string visible(std::string_view text);
// For an element's content or a quoted attribute, in HTML or XML.
std::string escaped(std::string_view text);
// Quoted where it must be, and with a ' before anything that a spreadsheet would run as a formula.
std::string csv_cell(std::string_view text);

// Each code point of valid UTF-8.
std::vector<std::string> characters_of(std::string_view text);
// An estimate, a little generous, for Helvetica: the reader's font is not known.
double text_width(std::string_view text, double font_size);
// With … for as much of its middle as does not fit. Names tend to differ at their ends.
std::string shortened(std::string_view text, double width, double font_size);

// About three figures: 0.0312, 17.2, 1,700, 2.5e6. A dash stands for no value.
std::string short_number(double number);
// Empty for no value.
std::string csv_number(double number, int figures = 6);

// Puts the separator first, unless the list is still empty.
void append_item(std::string& list, std::string_view item, std::string_view separator = ", ");
// "1 run", "3 runs".
std::string counted(size_t count, std::string_view noun);

}  // namespace clearhead::charts
