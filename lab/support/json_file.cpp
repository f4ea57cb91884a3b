#include "lab/support/json_file.hpp"

#include <charconv>
#include <cmath>

#include <unicode/utf8.h>
#include <optional>
#include "lab/support/number.hpp"
#include "tensor/file.hpp"
#include "tensor/raw.hpp"

namespace clearhead {
namespace {

Json array_to_json(const Array& x) {
  if (x.rank == 0) {
    if (const double number = x.get<double>(0);
        std::abs(number) < 0x1p53 && number == std::floor(number))
      return number;  // a count keeps all its digits
    return parse_double(fmt::format("{:.9g}", x.get<double>(0))).value_or(0);
  }
  Json list = Json::array();
  for (int64_t i = 0; i < x.shape[0]; ++i) list.push_back(array_to_json(x[i]));
  return list;
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

// Whether the text starts with the escape for one half of a surrogate pair. `half` is 0xD800 for
// the first half, and 0xDC00 for the second.
bool starts_with_surrogate(std::string_view text, unsigned half) {
  unsigned unit = 0;
  if (text.starts_with("\\u") && text.size() >= 6)
    std::from_chars(&text[2], text.data() + 6, unit, 16);
  return (unit & 0xFC00) == half;
}

// Rewrites what Python's json module writes and the standard forbids: NaN, infinities, and half of
// a surrogate pair, which becomes U+FFFD.
std::string standard_json(std::string_view text, const std::string& infinity) {
  const std::pair<std::string_view, std::string> words[] = {
      {"NaN", "null"},
      {"Infinity", infinity},
      {"-Infinity", infinity == "null" ? infinity : "-" + infinity}};
  std::string standard;
  const auto take = [&](size_t length, std::optional<std::string_view> replacement = {}) {
    standard += replacement.value_or(text.substr(0, length));
    text.remove_prefix(std::min(length, text.size()));
  };
  for (bool is_in_string = false; !text.empty();) {
    const auto* word = std::find_if(std::begin(words), std::end(words), [&](const auto& known) {
      return !is_in_string && text.starts_with(known.first);
    });
    if (word != std::end(words)) {
      take(word->first.size(), word->second);
    } else if (starts_with_surrogate(text, 0xD800) &&
               starts_with_surrogate(text.substr(6), 0xDC00)) {
      take(12);
    } else if (starts_with_surrogate(text, 0xD800) || starts_with_surrogate(text, 0xDC00)) {
      take(6, "\\ufffd");
    } else {
      is_in_string ^= text[0] == '"';
      take(text[0] == '\\' ? 2 : std::min(text.find_first_of("\\\"NI-", 1), text.size()));
    }
  }
  return standard;
}

// A file's name may be any bytes, and JSON's strings are UTF-8. So in our files each other byte is
// written as a NUL, which no name can hold, an x, and two hexadecimal digits.
constexpr std::string_view byte_mark = {"\0x", 2};

void escape_bytes(std::string& text) {
  std::string escaped;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    UChar32 character = 0;
    U8_NEXT(reinterpret_cast<const uint8_t*>(text.data()), at, text.size(), character);
    if (character < 0) at = start + 1;
    escaped += character >= 0
                   ? text.substr(start, at - start)
                   : fmt::format("{}{:02x}", byte_mark, static_cast<uint8_t>(text[start]));
  }
  text = escaped;
}

void unescape_bytes(std::string& text) {
  for (size_t at = 0; (at = text.find(byte_mark, at)) != text.npos && at + 4 <= text.size(); ++at) {
    uint8_t byte = 0;
    std::from_chars(&text[at + 2], &text[at + 4], byte, 16);
    if (byte >= 0x80) text.replace(at, 4, 1, static_cast<char>(byte));
  }
}

void for_each_string(Json& value, void (*change)(std::string&)) {
  if (value.is_string()) change(value.get_ref<std::string&>());
  if (!value.is_structured()) return;
  for (Json& inner : value) for_each_string(inner, change);
}

}  // namespace

Json tensor_to_json(const Tensor& x) { return array_to_json(raw::to_device(x, Device::cpu)); }

double number_or_nan(const Json& value) { return value.is_null() ? NAN : value.get<double>(); }

std::string excerpt(const Json& value) {
  constexpr size_t most_bytes = 60;
  const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() <= most_bytes ? text : text.substr(0, most_bytes) + "...";
}

bool has_entry(const Json& object, const std::string& key) {
  if (!object.is_object()) refuse("{} should be a JSON object", excerpt(object));
  return object.contains(key) && !object[key].is_null();
}

double number_entry(const Json& object, const std::string& key) {
  if (!has_entry(object, key)) return NAN;
  require(object[key].is_number(), "\"{}\" must be a number or null", key);
  return object[key];
}

void require_among(const Json& object, const std::string& key, const std::vector<Json>& supported) {
  if (has_entry(object, key) && std::count(supported.begin(), supported.end(), object[key]) == 0) {
    refuse("{}: {} is not supported", key, excerpt(object[key]));
  }
}

std::string json_line(const Json& value) { return dump_json(value, -1); }

Json parse_python_json(std::string_view text) { return Json::parse(standard_json(text, "null")); }

void write_json(const std::filesystem::path& path, Json value) {
  for_each_string(value, escape_bytes);
  replace_file(path, dump_json(value, 2));
}

Json read_json(const std::filesystem::path& path) {
  const std::string text = read_file(path, int64_t{16} << 20);
  Json value = reading(path.string(), [&] { return parse_json(standard_json(text, "1e308")); });
  for_each_string(value, unescape_bytes);
  return value;
}

Json read_json_object(const std::filesystem::path& path) {
  require(std::filesystem::is_regular_file(path) || !std::filesystem::exists(path),
          "{} is not a file", path.string());
  Json object = read_json(path);
  require(object.is_object(), "{}: it does not hold a JSON object", path.string());
  return object;
}

}  // namespace clearhead
