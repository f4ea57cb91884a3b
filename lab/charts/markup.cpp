#include "lab/charts/markup.hpp"

#include <fmt/format.h>

#include <cmath>

#include "lab/support/text.hpp"

namespace clearhead::charts {
namespace {

// XML forbids the last two, and the others reverse the text that follows them.
bool is_unsafe(std::string_view character) {
  const auto within = [&](std::string_view first, std::string_view last) {
    return first <= character && character <= last;
  };
  return within("\x7f", "\xc2\x9f") || within("\u202a", "\u202e") || within("\u2066", "\u2069") ||
         within("\ufffe", "\uffff");
}

double width_in_ems(std::string_view character) {
  const auto is_among = [&](std::string_view set) { return set.find(character) != set.npos; };
  if (character.size() > 2) return 1;
  if (is_among("iljtfr .,:;'|!()[]/-")) return 0.32;
  if (is_among("mwMW@%")) return 0.9;
  return "A" <= character && character <= "Z" ? 0.72 : 0.57;
}

}  // namespace

std::vector<std::string> characters_of(std::string_view text) {
  std::vector<std::string> characters;
  for (size_t at = 0; at < text.size(); at += characters.back().size())
    characters.emplace_back(text.substr(at, end_of_character(text, at) - at));
  return characters;
}

std::string visible(std::string_view text) {
  std::string shown;
  for (const std::string& character : characters_of(valid_utf8(text))) {
    if (character == "\n") {
      shown += "↵";
    } else if (character < " ") {  // Unicode has a picture of each, from U+2400 on
      shown += {'\xe2', '\x90', static_cast<char>(0x80 + character[0])};
    } else {
      shown += is_unsafe(character) ? "\ufffd" : character;
    }
  }
  return shown;
}

std::string escaped(std::string_view text) {
  std::string markup;
  for (const char byte : visible(text)) {
    switch (byte) {
      case '&': markup += "&amp;"; break;
      case '<': markup += "&lt;"; break;
      case '>': markup += "&gt;"; break;
      case '"': markup += "&quot;"; break;
      default: markup += byte;
    }
  }
  return markup;
}

std::string csv_cell(std::string_view text) {
  std::string cell = visible(text);
  const size_t first = cell.find_first_not_of(' ');
  if (first != cell.npos && cell.find_first_of("=+-@") == first) cell.insert(cell.begin(), '\'');
  if (cell.find_first_of(",;\"") == cell.npos) return cell;
  std::string quoted = "\"";
  for (const char byte : cell) quoted.append(byte == '"' ? 2 : 1, byte);
  return quoted + '"';
}

double text_width(std::string_view text, double font_size) {
  double ems = 0;
  for (const std::string& character : characters_of(visible(text))) ems += width_in_ems(character);
  return ems * font_size;
}

std::string shortened(std::string_view text, double width, double font_size) {
  if (text_width(text, font_size) <= width) return std::string(text);
  const std::vector<std::string> characters = characters_of(visible(text));
  std::string start, end;
  double room = width / font_size - 1;
  for (size_t i = 0; i < characters.size() / 2; ++i) {
    const std::string& mirrored = characters[characters.size() - 1 - i];
    room -= width_in_ems(characters[i]) + width_in_ems(mirrored);
    if (room < 0) break;
    start += characters[i];
    end.insert(0, mirrored);
  }
  return start + "…" + end;
}

std::string short_number(double number) {
  if (!std::isfinite(number)) return "–";
  if (number < 0) return "−" + short_number(-number);
  if (number >= 999.5 && number < 999'999.5) {
    const long whole = std::lround(number);
    return fmt::format("{},{:03}", whole / 1000, whole % 1000);
  }
  const std::string digits = fmt::format("{:.3g}", std::abs(number));
  const size_t e = digits.find('e');
  if (e == digits.npos) return digits;
  const int exponent = std::stoi(digits.substr(e + 1));
  return fmt::format("{}e{}{}", digits.substr(0, e), exponent < 0 ? "−" : "", std::abs(exponent));
}

std::string csv_number(double number, int figures) {
  return std::isfinite(number) ? fmt::format("{:.{}g}", number, figures) : "";
}

void append_item(std::string& list, std::string_view item, std::string_view separator) {
  if (!list.empty()) list += separator;
  list += item;
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace clearhead::charts
