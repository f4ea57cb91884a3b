// JSON as the lab's files and --json have it.
#pragma once

#include <filesystem>

#include "tensor/json.hpp"
#include "tensor/tensor.hpp"

namespace clearhead {

// Nested lists, with the nine digits that an f32 needs. NaN and ∞ are written as null.
Json tensor_to_json(const Tensor& x);

// The other way: null is read as NaN.
double number_or_nan(const Json& value);

// Its first 60 bytes or so, for a message.
std::string excerpt(const Json& value);

// An entry of someone else's file, where null means the same as absent.
bool has_entry(const Json& object, const std::string& key);

// NaN if it is absent or null.
double number_entry(const Json& object, const std::string& key);

template <class T>
T value_or(const Json& object, const std::string& key, T fallback) {
  return has_entry(object, key) ? reading(key, [&] { return object[key].get<T>(); }) : fallback;
}

// Refuses, by name, an entry that is there and has none of these values.
void require_among(const Json& object, const std::string& key, const std::vector<Json>& supported);

// On one line. Bytes that are not UTF-8, as a path may have, become U+FFFD.
std::string json_line(const Json& value);

// Also takes what Python writes and JSON forbids. NaN and the infinities are read as null, and half
// of a surrogate pair as U+FFFD.
Json parse_python_json(std::string_view text);

// Strings that are not UTF-8, as a path may be, come back from read_json exactly.
void write_json(const std::filesystem::path& path, Json value);
// Reads at most 16 MiB. Python's Infinity is read as 1e308.
Json read_json(const std::filesystem::path& path);
// The same for a plain file that must hold an object.
Json read_json_object(const std::filesystem::path& path);

}  // namespace clearhead
