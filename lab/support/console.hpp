// Printing for people. Whatever a user named may be in the text, so control characters are masked.
// A reader that has gone away is no reason to lose a run, so neither call throws.
#pragma once

#include <fmt/format.h>

#include <cstdio>

#include "lab/support/text.hpp"

namespace clearhead {

// As it is, for our own escape sequences.
inline void print_raw(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
}

template <class... Values>
void print_result(fmt::format_string<const Values&...> text, const Values&... values) {
  print_raw(stdout, printable(fmt::format(text, values...)));
}

template <class... Values>
void print_note(fmt::format_string<const Values&...> text, const Values&... values) {
  print_raw(stderr, printable(fmt::format(text, values...)));
}

}  // namespace clearhead
