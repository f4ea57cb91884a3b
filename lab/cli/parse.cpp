// The one file that includes CLI11, which is slow to compile.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <iomanip>
#include <sstream>

#include "lab/charts/terminal.hpp"
#include "lab/cli/settings_file.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/tasks/registry.hpp"

namespace clearhead::cli {
namespace {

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

std::string help_of(const Setting& setting) {
  std::string help =
      charts::wrapped(setting.help + (setting.is_required ? " (required)" : ""), 0, 66);
  help.pop_back();
  return help;
}

CLI::Option* add_to(CLI::App& app, const Setting& setting) {
  constexpr std::array headings = {"Common options",
                                   "The task's own options",
                                   "Data",
                                   "Model",
                                   "Attention and its stability",
                                   "Optimizer and learning rate",
                                   "Validation, checkpoints and logs",
                                   "Hardware and memory"};
  const char* heading = headings.at(static_cast<size_t>(setting.section));
  if (std::holds_alternative<bool>(setting.get()))
    return app.add_flag("--" + setting.name)->description(help_of(setting))->group(heading);
  CLI::Option* option =
      app.add_option(setting.is_positional() ? setting.name : "--" + setting.name);
  option->description(help_of(setting))->group(heading);
  // CLI11 adds its own dots after a list.
  const size_t dots = setting.is_list() ? setting.placeholder.find("...") : std::string::npos;
  option->type_name(setting.placeholder.substr(0, dots))->default_str(default_text(setting));
  if (setting.is_list()) return option->expected(1, -1)->allow_extra_args()->take_all();
  return option->take_last();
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

std::string nearest_flag(const std::string& flag, const Settings& table) {
  const bool trains =
      std::ranges::any_of(table, [](const Setting& s) { return s.name == "weight-decay"; });
  if (flag == "--decay" && trains)
    return "; give --weight-decay for PyTorch's kind, or --independent-decay";
  for (const TaskKind& kind : registered_tasks()) {
    if (trains && std::ranges::count(kind.flags, flag.substr(std::min<size_t>(2, flag.size())),
                                     &Flag::name) > 0)
      return " for this task; it is for --task " + kind.name;
  }
  Setting::Words flags;
  for (const Setting& setting : table) {
    if (!setting.is_positional()) flags.push_back("--" + setting.name);
  }
  return suggestion(flag, flags);
}

Setting::Words split_words(const std::string& line) {
  Setting::Words words;
  std::istringstream text(line);
  while (!(text >> std::ws).eof()) {
    const char quote = text.peek() == '\'' ? '\'' : '"';
    text >> std::quoted(words.emplace_back(), quote);
  }
  return words;
}

void Invocation::refuse_idle(const IdleFlags& idle) const {
  for (const auto& [flag, reason] : idle)
    require(!given.contains(flag), "--{} would have no effect, because {}", flag, reason);
}

void Invocation::parse(Settings table) {
  table.push_back(
      switch_setting("json", json, "Print the result as one JSON object on standard output"));
  CLI::App app(summary, "clearhead " + verb);
  app.allow_extras();
  app.set_help_flag("-h,--help", "Print this help, and exit")->group("Common options");
  std::ranges::stable_sort(table, {}, &Setting::section);
  app.get_formatter()->column_width(34);
  const CLI::Option* config =
      app.add_option("--config")
          ->group("Common options")
          ->type_name("FILE")
          ->description("Read settings from this TOML file; flags override it");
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
    const Setting::Words& words = options[i]->results();
    if (!words.empty()) setting.set(setting.is_list() ? words : Setting::Words{words.back()});
    const bool is_set =
        !words.empty() || std::count(in_file.begin(), in_file.end(), setting.name) > 0;
    if (is_set) given.insert(setting.name);
    require(is_set || !setting.is_required, "{} needs {}. {}", verb, options[i]->get_name(),
            setting.help);
  }
}

}  // namespace clearhead::cli
