#include "lab/support/json_file.hpp"

#include <charconv>
#include <cmath>

#include "tensor/file.hpp"
#include "tensor/raw.hpp"

namespace clearhead {
namespace {

Json array_to_json(const Array& x) {
  if (x.rank == 0) {
    if (const double number = x.get<double>(0);
        std::abs(number) < 0x1p53 && number == std::floor(number))
      return number;  // a count keeps all its digits
    const std::string digits = fmt::format("{:.9g}", x.get<double>(0));
    double rounded = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), rounded);
    return rounded;
  }
  Json list = Json::array();
  for (int64_t i = 0; i < x.shape[0]; ++i) list.push_back(array_to_json(x[i]));
  return list;
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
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

Json parse_python_json(std::string_view text) {
  if (text.find("NaN") == text.npos && text.find("Infinity") == text.npos) return Json::parse(text);
  std::string standard;
  bool is_in_string = false;
  while (!text.empty()) {
    size_t odd = 0;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!is_in_string && text.starts_with(word)) odd = word.size();
    }
    const size_t taken = odd > 0 ? odd : std::min<size_t>(text[0] == '\\' ? 2 : 1, text.size());
    is_in_string ^= text[0] == '"';
    standard += odd > 0 ? "null" : text.substr(0, taken);
    text.remove_prefix(taken);
  }
  return Json::parse(standard);
}

void write_json(const std::filesystem::path& path, const Json& value) {
  replace_file(path, dump_json(value, 2));
}

Json read_json(const std::filesystem::path& path) {
  const std::string text = read_file(path, int64_t{16} << 20);
  return reading(path.string(), [&] { return parse_json(text); });
}

Json read_json_object(const std::filesystem::path& path) {
  require(std::filesystem::is_regular_file(path) || !std::filesystem::exists(path),
          "{} is not a file", path.string());
  Json object = read_json(path);
  require(object.is_object(), "{}: it does not hold a JSON object", path.string());
  return object;
}

}  // namespace clearhead
