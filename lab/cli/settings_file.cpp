// The one file that includes toml++.
#include "lab/cli/settings_file.hpp"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include "lab/support/text.hpp"

namespace clearhead::cli {
namespace {

// One `name = value`, which an array or a string may carry over several lines.
struct Statement {
  int line;
  std::string text = {};
  std::string one_line = {};       // without its comments, its line ends, or an array's last comma
  bool has_doubtful_mark = false;  // a # that touches a word, or a quote or [ never closed
};

// Where the string that starts here ends, or npos if it does not.
size_t end_of_string(std::string_view text, size_t start) {
  const std::string triple(3, text[start]);
  const std::string_view quote = text.substr(start, text.substr(start, 3) == triple ? 3 : 1);
  for (size_t at = start + quote.size();
       at < text.size() && (quote.size() == 3 || text[at] != '\n'); ++at) {
    if (text.substr(at, quote.size()) == quote)
      return quote.size() == 1 ? at + 1
                               : std::min(text.find_first_not_of(quote[0], at), text.size());
    if (text[at] == '\\' && quote[0] == '"') ++at;
  }
  return text.npos;
}

Statement take_statement(std::string_view& rest, int line) {
  Statement statement = {line};
  size_t at = 0;
  int open_arrays = 0;
  while (at < rest.size() && (rest[at] != '\n' || open_arrays > 0)) {
    const char letter = rest[at];
    const bool starts_word =
        at == 0 || std::string_view(" \t\n=[,").find(rest[at - 1]) != rest.npos;
    std::string& kept = statement.one_line;
    if (letter == '#' || (letter == ';' && kept.find_first_not_of(" \t") == kept.npos)) {
      statement.has_doubtful_mark |= !starts_word;
      at = std::min(rest.find('\n', at), rest.size());
    } else if ((letter == '"' || letter == '\'') && starts_word) {
      size_t end = end_of_string(rest, at);
      if (end == rest.npos) {  // as "C:\runs\" is not, in TOML
        end = std::min(rest.find('\n', at), rest.size());
        statement.has_doubtful_mark |= rest.substr(0, end).find(letter, at + 1) == rest.npos;
      }
      kept += rest.substr(at, end - at);
      at = end;
    } else {
      if (letter == '[') ++open_arrays;
      if (letter == ']' && --open_arrays == 0) kept.erase(kept.find_last_not_of(" \t,") + 1);
      kept += letter == '\n' ? ' ' : letter;
      ++at;
    }
  }
  statement.has_doubtful_mark |= open_arrays > 0;
  statement.text = rest.substr(0, at);
  rest.remove_prefix(std::min(at + 1, rest.size()));
  return statement;
}

// Empty where only the text as typed will do: a folder may be called 1.10, or 2026-01-01.
std::optional<std::string> word_of(const toml::node& value, bool wants_text) {
  require(!value.is_table() && !value.is_array(),
          "a setting's value cannot be a table, or arrays within an array");
  if (const auto* text = value.as_string()) {
    require(text->get().find('\0') == std::string::npos, "a setting cannot hold a NUL");
    return text->get();
  }
  if (wants_text) return std::nullopt;
  if (const auto* whole = value.as_integer()) return std::to_string(whole->get());
  if (const auto* real = value.as_floating_point()) return fmt::format("{}", real->get());
  return std::nullopt;
}

std::optional<Setting::Words> standard_values(const Statement& statement, const Setting& setting) {
  toml::table parsed;
  try {
    parsed = toml::parse(statement.text);
  } catch (const toml::parse_error& error) {
    require(!statement.has_doubtful_mark && statement.one_line.find('#') == std::string::npos &&
                statement.one_line.find('\n') == std::string::npos,
            "it is not TOML, and could be read in more than one way; put the value in quotes ({})",
            std::string(error.description()));
    return std::nullopt;
  }
  const toml::node& value = parsed.cbegin()->second;
  std::vector<const toml::node*> items = {&value};
  if (value.is_array()) {
    items.clear();
    for (const toml::node& item : *value.as_array()) items.push_back(&item);
  }
  Setting::Words words;
  for (const toml::node* item : items) {
    const auto word =
        word_of(*item, setting.is_list() || std::holds_alternative<std::string>(setting.get()));
    if (!word) return std::nullopt;
    words.push_back(*word);
  }
  return words;
}

std::string trimmed(const std::string& text, const char* ends) {
  const size_t first = text.find_first_not_of(ends);
  return first == text.npos ? "" : text.substr(first, text.find_last_not_of(ends) + 1 - first);
}

// Returns the name that it set.
std::string apply(const Statement& statement, const Settings& table) {
  const std::string key =
      trimmed(statement.one_line.substr(0, statement.one_line.find('=')), " \t\"'");
  std::string name = flag_of(key).substr(2);
  const auto setting =
      std::find_if(table.begin(), table.end(), [&](const Setting& s) { return s.name == name; });
  require(setting != table.end(), "there is no setting \"{}\"{}", key,
          nearest_flag("--" + name, table));
  const std::optional<Setting::Words> standard = standard_values(statement, *setting);
  const Setting::Words words = standard ? *standard : loose_values(statement.one_line);
  require(setting->is_list() || setting->takes_commas || words.size() == 1, "{} takes one value",
          key);
  setting->set(setting->is_list() ? words
                                  : Setting::Words{fmt::format("{}", fmt::join(words, ","))});
  return name;
}

}  // namespace

Setting::Words apply_config_file(const std::string& path, const Settings& table) {
  constexpr uint64_t most_bytes = 1 << 20;
  require(!std::filesystem::is_regular_file(path) || std::filesystem::file_size(path) <= most_bytes,
          "{} is over the limit of {} bytes for a file of settings", path, most_bytes);
  std::string text;
  append_text_file(path, "UTF-8", text);
  Setting::Words names;
  std::string section = "[default]";
  int line = 1;
  for (std::string_view rest = text; !rest.empty();) {
    const Statement statement = take_statement(rest, line);
    line += 1 + static_cast<int>(std::count(statement.text.begin(), statement.text.end(), '\n'));
    const std::string content = trimmed(statement.one_line, " \t");
    if (content.starts_with('[')) section = content;
    if (content.empty() || content.starts_with('[')) continue;
    try {
      require(section == "[default]", "settings stand at the top, not under {}", section);
      const std::string name = apply(statement, table);
      require(std::count(names.begin(), names.end(), name) == 0, "{} is set twice", name);
      names.push_back(name);
    } catch (const InputError& error) {
      refuse("{}, line {}: {}", path, statement.line, error.what());
    }
  }
  return names;
}

}  // namespace clearhead::cli
