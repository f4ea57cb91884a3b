// The one file that includes CLI11, which is slow to compile.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <iomanip>
#include <sstream>

#include "lab/cli/verbs.hpp"
#include "lab/support/text.hpp"

namespace clearhead::cli {
namespace {

bool is_list(const Setting& setting) {
  return std::holds_alternative<Setting::Words>(setting.get());
}

std::string default_text(const Setting& setting) {
  return std::visit(
      []<class Value>(const Value& value) -> std::string {
        if constexpr (std::is_same_v<Value, std::monostate> ||
                      std::is_same_v<Value, Setting::Words>) {
          return "";
        } else {
          return fmt::format("{}", value);
        }
      },
      setting.get());
}

CLI::Option* add_to(CLI::App& app, const Setting& setting) {
  if (std::holds_alternative<bool>(setting.get()))
    return app.add_flag("--" + setting.name)->description(setting.help);
  CLI::Option* option =
      app.add_option(setting.is_positional() ? setting.name : "--" + setting.name);
  option->description(setting.help + (setting.is_required ? " (required)" : ""));
  option->type_name(setting.placeholder)->default_str(default_text(setting));
  if (is_list(setting)) return option->expected(1, -1)->allow_extra_args()->take_all();
  return option->take_last();
}

std::string nearest_flag(const std::string& flag, const Settings& table) {
  Setting::Words flags;
  for (const Setting& setting : table) {
    if (!setting.is_positional()) flags.push_back("--" + setting.name);
  }
  return suggestion(flag, flags);
}

// CLI11 reads a line at a time, and TOML lets an array go on for several, with comments between.
std::string with_arrays_on_one_line(const std::string& text) {
  std::string joined;
  char quote = 0;
  int open_arrays = 0;
  bool in_comment = false;
  for (const char letter : text) {
    in_comment = letter != '\n' && (in_comment || (letter == '#' && quote == 0));
    if (in_comment) continue;
    if (letter == quote || letter == '\n') {
      quote = 0;
    } else if (quote == 0) {
      if (letter == '"' || letter == '\'') quote = letter;
      if (letter == '[') ++open_arrays;
      if (letter == ']' && --open_arrays == 0) joined.erase(joined.find_last_not_of(" \t,") + 1);
    }
    joined += letter == '\n' && open_arrays > 0 ? ' ' : letter;
  }
  return joined;
}

// Lines such as `lr = 0.1` and `qk-norm = "none"`. Returns the names that it set.
Setting::Words apply_config_file(const std::string& path, const Settings& table) {
  constexpr uint64_t most_bytes = 1 << 20;
  require(!std::filesystem::is_regular_file(path) || std::filesystem::file_size(path) <= most_bytes,
          "{} is over the limit of {} bytes for a file of settings", path, most_bytes);
  std::string text;
  append_text_file(path, "UTF-8", text);
  std::istringstream lines(with_arrays_on_one_line(text));
  Setting::Words names;
  for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_config(lines)) {
    require(item.parents.empty(), "{}: settings stand at the top, not under [{}]", path,
            item.parents.empty() ? "" : item.parents[0]);
    std::string name = item.name;
    std::replace(name.begin(), name.end(), '_', '-');
    const auto setting =
        std::find_if(table.begin(), table.end(), [&](const Setting& s) { return s.name == name; });
    require(setting != table.end(), "{}: there is no setting \"{}\"{}", path, item.name,
            nearest_flag("--" + name, table));
    require(is_list(*setting) || setting->takes_commas || item.inputs.size() == 1,
            "{}: {} takes one value", path, item.name);
    try {
      setting->set(is_list(*setting) ? item.inputs
                                     : Setting::Words{CLI::detail::join(item.inputs)});
    } catch (const InputError& error) {
      refuse("{}: {}", path, error.what());
    }
    names.push_back(name);
  }
  return names;
}

void parse_words(CLI::App& app, const std::string& verb, const std::vector<std::string>& words,
                 const Settings& table) {
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    throw HelpShown();
  } catch (const CLI::ParseError& error) {
    refuse("{}", error.what());
  }
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    require(word.starts_with('-'), "{} was not expecting \"{}\"", verb, word);
    const std::string flag = word.substr(0, word.find('='));
    refuse("{} has no flag {}{}", verb, flag, nearest_flag(flag, table));
  }
}

}  // namespace

Setting::Words split_words(const std::string& line) {
  Setting::Words words;
  std::istringstream text(line);
  while (!(text >> std::ws).eof()) {
    const char quote = text.peek() == '\'' ? '\'' : '"';
    text >> std::quoted(words.emplace_back(), quote);
  }
  return words;
}

void Invocation::parse(Settings table) {
  table.push_back(switch_setting("json", json, "print one JSON object on standard output"));
  CLI::App app(summary, "clearhead " + verb);
  app.allow_extras();
  app.get_formatter()->column_width(34);
  const CLI::Option* config =
      app.add_option("--config")
          ->type_name("FILE")
          ->description("a TOML file of these settings, which flags override");
  std::vector<const CLI::Option*> options;
  try {
    for (const Setting& setting : table) options.push_back(add_to(app, setting));
  } catch (const CLI::ConstructionError& error) {
    refuse("a plugin's flag cannot be used: {}", error.what());
  }
  parse_words(app, verb, arguments, table);

  const Setting::Words in_file =
      config->empty() ? Setting::Words() : apply_config_file(config->results().back(), table);
  for (size_t i = 0; i < table.size(); ++i) {
    const Setting& setting = table[i];
    const Setting::Words& given = options[i]->results();
    if (!given.empty()) setting.set(is_list(setting) ? given : Setting::Words{given.back()});
    const bool is_set =
        !given.empty() || std::count(in_file.begin(), in_file.end(), setting.name) > 0;
    require(is_set || !setting.is_required, "{} needs {}: {}", verb, options[i]->get_name(),
            setting.help);
  }
}

}  // namespace clearhead::cli
