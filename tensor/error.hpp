// The two kinds of exception, and the calls that throw them.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string_view>

#include "dtype.hpp"

namespace clearhead {

// The request was wrong: a shape, a setting, a file's contents.
struct InputError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// The request was sound, but the machine could not meet it: no memory, no GPU, a full disk.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Values>
[[noreturn, gnu::noinline]] void refuse(fmt::format_string<const Values&...> message,
                                        const Values&... values) {
  throw InputError(fmt::format(message, values...));
}

template <class... Values>
void require(bool condition, fmt::format_string<const Values&...> message,
             const Values&... values) {
  if (!condition) refuse(message, values...);
}

// The base of a fmt::formatter for any type that has a to_string.
struct FormatsAsText {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }

  template <class T>
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};

inline std::string to_string(DType dtype) { return name_of(dtype); }
inline std::string to_string(Device device) { return name_of(device); }

}  // namespace clearhead

template <>
struct fmt::formatter<clearhead::DType> : clearhead::FormatsAsText {};
template <>
struct fmt::formatter<clearhead::Device> : clearhead::FormatsAsText {};
