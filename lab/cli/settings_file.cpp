// The one file that includes toml++.
#include "lab/cli/settings_file.hpp"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include "lab/support/text.hpp"

namespace clearhead::cli {
namespace {

// The value as it would be typed after its flag.
std::string word_of(const toml::node& value, bool wants_text) {
  if (const auto* text = value.as_string()) {
    require(text->get().find('\0') == std::string::npos, "a setting cannot hold a NUL");
    return text->get();
  }
  require(!value.is_table() && !value.is_array(),
          "a setting's value cannot be a table, or arrays within an array");
  if (const auto* whole = value.as_integer()) return std::to_string(whole->get());
  // A folder may be called 1.10, which is not 1.1.
  require(!wants_text && (value.is_boolean() || value.is_floating_point()),
          "put this value in quotes");
  return value.is_boolean() ? fmt::format("{}", value.as_boolean()->get())
                            : fmt::format("{}", value.as_floating_point()->get());
}

void apply(const std::string& name, const toml::node& value, const Settings& table) {
  require(!value.is_table(), "settings stand at the top, and a setting's value cannot be a table");
  const auto setting =
      std::find_if(table.begin(), table.end(), [&](const Setting& s) { return s.name == name; });
  require(setting != table.end(), "there is no setting \"{}\"{}", name,
          nearest_flag("--" + name, table));
  const bool wants_text = setting->is_list() || std::holds_alternative<std::string>(setting->get());
  Setting::Words words;
  if (!value.is_array()) words.push_back(word_of(value, wants_text));
  for (size_t i = 0; value.is_array() && i < value.as_array()->size(); ++i)
    words.push_back(word_of((*value.as_array())[i], wants_text));
  require(setting->is_list() || setting->takes_commas || words.size() == 1, "{} takes one value",
          name);
  setting->set(setting->is_list() ? words
                                  : Setting::Words{fmt::format("{}", fmt::join(words, ","))});
}

toml::table parsed(const std::string& path) try {
  constexpr uint64_t most_bytes = 1 << 20, most_dots = 10'000;
  require(!std::filesystem::is_regular_file(path) || std::filesystem::file_size(path) <= most_bytes,
          "{} is over the limit of {} bytes for a file of settings", path, most_bytes);
  std::string text;
  append_text_file(path, "UTF-8", text);
  // Each dot of a key nests a table, and toml++ sets no limit on those.
  require(static_cast<uint64_t>(std::ranges::count(text, '.')) <= most_dots,
          "{} is over the limit of {} full stops", path, most_dots);
  return toml::parse(text);
} catch (const toml::parse_error& error) {
  refuse("{}, line {}: it is not TOML, in which a word or a path needs quotes ({})", path,
         error.source().begin.line, std::string(error.description()));
}

}  // namespace

Setting::Words apply_config_file(const std::string& path, const Settings& table) {
  Setting::Words names;
  for (const auto& [key, value] : parsed(path)) {
    const std::string name = flag_of(std::string(key.str())).substr(2);
    try {
      require(std::count(names.begin(), names.end(), name) == 0, "{} is set twice", name);
      apply(name, value, table);
      names.push_back(name);
    } catch (const InputError& error) {
      refuse("{}, line {}: {}", path, key.source().begin.line, error.what());
    }
  }
  return names;
}

}  // namespace clearhead::cli
