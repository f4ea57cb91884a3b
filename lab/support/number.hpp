// Reads a double as std::from_chars would, which libc++, and so macOS, does not have for doubles.
#pragma once

#include <cerrno>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <string>
#ifdef __APPLE__
#include <xlocale.h>
#endif

namespace clearhead {

// Returns nothing unless the whole word is a number within a double's range, in any locale.
inline std::optional<double> parse_double(const std::string& word) {
  static const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  // strtod would also take leading spaces, a plus sign and hexadecimal.
  if (word.empty() || word[0] == '+' || word.find_first_of("xX \t\n\v\f\r") != word.npos) return {};
  char* end = nullptr;
  errno = 0;
  const double value = strtod_l(word.c_str(), &end, c_locale);
  const bool is_out_of_range = errno == ERANGE && (value == 0 || std::isinf(value));
  if (is_out_of_range || end != word.data() + word.size()) return {};
  return value;
}

}  // namespace clearhead
