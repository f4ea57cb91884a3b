// A setting is a name bound to a variable. One table of them gives a subcommand its flags, its
// help, its part of a JSON file, and what a resumed or forked run may change.
#pragma once

#include <limits>
#include <nlohmann/json_fwd.hpp>
#include <variant>

#include "nn/plugin.hpp"

namespace clearhead {

// What a change of setting does to a run.
enum class Effect : std::uint8_t {
  logistics,  // where it runs and what it records, which alter its results by rounding at most
  recipe,
  sizes,  // its weights no longer fit
};

// The headings of --help, in order.
enum class HelpSection : std::uint8_t {
  common,
  task,
  data,
  model,
  attention,
  optimizer,
  records,
  machine
};

struct Setting {
  using Words = std::vector<std::string>;
  // A number outside its own range stands for "not set", and reads as the monostate.
  using Value = std::variant<std::monostate, bool, int64_t, double, std::string, Words>;

  // A name in capitals is positional.
  bool is_positional() const { return 'A' <= name[0] && name[0] <= 'Z'; }
  bool is_list() const { return std::holds_alternative<Words>(get()); }
  Setting required() &&;
  Setting affects(Effect what) &&;
  // For a setting whose default is not what runs did before it existed.
  Setting formerly(std::string value) &&;

  std::string name, help;
  std::string placeholder;  // for the value, in the help
  std::function<Value()> get;
  std::function<void(const Words&)> set;  // refuses nonsense, by the setting's name
  bool is_required = false;
  bool takes_commas = false;  // then a settings file may give it an array
  Effect effect = Effect::recipe;
  std::optional<std::string> former_value = {};
  bool is_plugins = false;
  HelpSection section = HelpSection::common;
};

using Settings = std::vector<Setting>;

void append(Settings& table, const Settings& more);
// The same settings, each with this effect.
Settings affecting(Effect what, Settings table);
Settings listed_under(HelpSection section, Settings table);

template <class Number>
struct Interval {
  Number least;
  Number most = std::numeric_limits<Number>::max();
  bool excludes_least = false;
  bool excludes_most = false;
};

constexpr Interval<int64_t> a_size = {1, int64_t{1} << 24};
constexpr Interval<double> above_zero = {.least = 0, .excludes_least = true};
constexpr Interval<double> below_one = {.least = 0, .most = 1, .excludes_most = true};

// The variable must outlive the setting.
Setting whole_setting(std::string name, int64_t& variable, Interval<int64_t> range,
                      std::string help);
Setting real_setting(std::string name, double& variable, Interval<double> range, std::string help);
Setting switch_setting(std::string name, bool& variable, std::string help);
Setting text_setting(std::string name, std::string& variable, std::string placeholder,
                     std::string help);
Setting list_setting(std::string name, Setting::Words& variable, std::string placeholder,
                     std::string help);

Setting choice_setting(std::string name, Setting::Words choices, std::function<size_t()> get_index,
                       std::function<void(size_t)> set_index, std::string help);

// For an enum, or a number, whose values count up from 0 through `names`.
template <class Enum, class Names>
Setting choice_setting(std::string name, Enum& variable, const Names& names, std::string help) {
  return choice_setting(
      std::move(name), {names.begin(), names.end()},
      [&variable] { return static_cast<size_t>(variable); },
      [&variable](size_t index) { variable = static_cast<Enum>(index); }, std::move(help));
}

// Reads the value of a flag such as --ids 1,2,3.
std::vector<int64_t> whole_numbers(const std::string& name, std::string list,
                                   Interval<int64_t> range);

Settings plugin_settings(const Plugins& plugins, FlagValues& values);

// A plugin's flag may be older than one of ours with its name, and then the name stays the
// plugin's.
Settings without_shadowed(Settings table);

// In JSON a name has underscores for its dashes.
std::string json_key(const std::string& name);
std::string flag_of(const std::string& key);

// "; did you mean NAME?" for the candidate nearest to a mistyped word, or nothing if none is near.
std::string suggestion(std::string_view word, const Setting::Words& candidates);

// A setting's value as it would be typed.
std::string value_text(const nlohmann::json& value);

nlohmann::json settings_to_json(const Settings& table);
// Returns the names, as flags, of the entries that the table does not have.
Setting::Words settings_from_json(const Settings& table, const nlohmann::json& object);

}  // namespace clearhead
