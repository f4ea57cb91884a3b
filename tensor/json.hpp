// JSON for the library's own files. Not part of the public header.
#pragma once

#include <nlohmann/json.hpp>
#include <set>
#include <unordered_set>

#include "tensor/error.hpp"

namespace clearhead {

using Json = nlohmann::json;

// Refuses repeated keys, which would hide a value, and nesting beyond 64 levels. A first pass
// checks and keeps nothing, because keeping values through a callback takes time quadratic in their
// number.
inline Json parse_json(std::string_view text) {
  constexpr int deepest = 64;
  std::vector<std::unordered_set<std::string>> keys_at_depth(deepest + 2);
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    require(depth <= deepest, "its JSON is nested more than {} deep", deepest);
    if (event == Json::parse_event_t::object_start)
      keys_at_depth[depth + 1] = std::unordered_set<std::string>();
    if (event == Json::parse_event_t::key) {
      const auto& key = parsed.get_ref<const std::string&>();
      require(keys_at_depth[depth].insert(key).second, "\"{}\" appears twice", key);
    }
    return false;
  };
  const Json nothing = Json::parse(text, check);
  return Json::parse(text);
}

// Runs `read`, and puts the file's name in front of any complaint about its contents.
template <class Read>
auto reading(const std::string& path, const Read& read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    // The message starts with "[json.exception.…] ", and may end by quoting a whole document.
    std::string_view message = error.what();
    message = message.substr(0, message.find("; last read"));
    refuse("{}: {}", path, message.substr(message.find("] ") + 2, 300));
  } catch (const InputError& error) {
    refuse("{}: {}", path, error.what());
  }
}

}  // namespace clearhead
