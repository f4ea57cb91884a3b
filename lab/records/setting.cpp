#include "lab/records/setting.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <numeric>

#include <sstream>
#include "lab/support/number.hpp"
#include "tensor/json.hpp"

namespace clearhead {
namespace {

std::string as_typed(const std::string& name) { return name[0] <= 'Z' ? name : "--" + name; }

template <class Number>
bool lies_in(Number x, const Interval<Number>& range) {
  return (range.excludes_least ? x > range.least : x >= range.least) &&
         (range.excludes_most ? x < range.most : x <= range.most);
}

template <class Number>
std::string describe_range(const Interval<Number>& range) {
  std::string text = fmt::format("a {}number {} {}", std::is_integral_v<Number> ? "whole " : "",
                                 range.excludes_least ? "above" : "of at least", range.least);
  if (range.most == std::numeric_limits<Number>::max()) return text;
  return fmt::format("{} and {} {}", text, range.excludes_most ? "under" : "at most", range.most);
}

template <class Number>
std::optional<Number> parse_number(const std::string& word) {
  if constexpr (std::is_integral_v<Number>) {
    Number value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc() || end != word.data() + word.size()) return {};
    return value;
  } else {
    return parse_double(word);
  }
}

template <class Number>
Setting number_setting(std::string name, Number& variable, Interval<Number> range,
                       std::string help) {
  const auto get = [&variable, range] {
    return lies_in(variable, range) ? Setting::Value(variable) : Setting::Value();
  };
  const auto set = [&variable, range, name](const Setting::Words& words) {
    const std::string& word = words.at(0);
    const std::optional<Number> value = parse_number<Number>(word);
    require(value && lies_in(*value, range), "{} takes {}, not \"{}\"", as_typed(name),
            describe_range(range), word);
    variable = *value;
  };
  return {std::move(name), std::move(help), std::is_integral_v<Number> ? "N" : "X", get, set};
}

// Levenshtein's: the fewest letters to insert, delete or replace.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

Setting switch_over(const Flag& flag, double& value) {
  const auto set = [&value, name = flag.name](const Setting::Words& words) {
    bool is_on = false;
    switch_setting(name, is_on, "").set(words);
    value = is_on ? 1 : 0;
  };
  return {flag.name, flag.help, "", [&value] { return value != 0; }, set};
}

std::string with_replaced(std::string text, char from, char to) {
  std::replace(text.begin(), text.end(), from, to);
  return text;
}

}  // namespace

Setting Setting::required() && {
  is_required = true;
  return std::move(*this);
}

Setting Setting::affects(Effect what) && {
  effect = what;
  return std::move(*this);
}

Setting Setting::formerly(std::string value) && {
  former_value = std::move(value);
  return std::move(*this);
}

Settings affecting(Effect what, Settings table) {
  for (Setting& setting : table) setting.effect = what;
  return table;
}

Settings listed_under(HelpSection section, Settings table) {
  for (Setting& setting : table) setting.section = section;
  return table;
}

void append(Settings& table, const Settings& more) {
  table.insert(table.end(), more.begin(), more.end());
}

Setting whole_setting(std::string name, int64_t& variable, Interval<int64_t> range,
                      std::string help) {
  return number_setting(std::move(name), variable, range, std::move(help));
}

Setting real_setting(std::string name, double& variable, Interval<double> range, std::string help) {
  return number_setting(std::move(name), variable, range, std::move(help));
}

Setting switch_setting(std::string name, bool& variable, std::string help) {
  const auto set = [&variable, name](const Setting::Words& words) {
    require(words.at(0) == "true" || words[0] == "false", "{} takes true or false, not \"{}\"",
            as_typed(name), words[0]);
    variable = words[0] == "true";
  };
  return {std::move(name), std::move(help), "", [&variable] { return variable; }, set};
}

Setting text_setting(std::string name, std::string& variable, std::string placeholder,
                     std::string help) {
  return {std::move(name), std::move(help), std::move(placeholder),
          [&variable] { return variable; },
          [&variable](const Setting::Words& words) { variable = words.at(0); }};
}

Setting list_setting(std::string name, Setting::Words& variable, std::string placeholder,
                     std::string help) {
  return {std::move(name), std::move(help), std::move(placeholder),
          [&variable] { return variable; },
          [&variable](const Setting::Words& words) { variable = words; }};
}

Setting choice_setting(std::string name, Setting::Words choices, std::function<size_t()> get_index,
                       std::function<void(size_t)> set_index, std::string help) {
  const std::string listed = fmt::format("{}", fmt::join(choices, "|"));
  auto set = [name, choices, listed,
              set_index = std::move(set_index)](const Setting::Words& words) {
    const auto chosen = std::find(choices.begin(), choices.end(), words.at(0));
    require(chosen != choices.end(), "{} takes {}, not \"{}\"{}", as_typed(name), listed, words[0],
            suggestion(words[0], choices));
    set_index(chosen - choices.begin());
  };
  auto get = [choices = std::move(choices), get_index = std::move(get_index)] {
    return choices.at(get_index());
  };
  return {std::move(name), std::move(help), listed, std::move(get), std::move(set)};
}

std::vector<int64_t> whole_numbers(const std::string& name, std::string list,
                                   Interval<int64_t> range) {
  std::vector<int64_t> numbers;
  std::istringstream words(with_replaced(std::move(list), ',', ' '));
  for (std::string word; words >> word;)
    whole_setting(name, numbers.emplace_back(), range, "").set({word});
  return numbers;
}

Settings plugin_settings(const Plugins& plugins, FlagValues& values) {
  Settings table;
  for (const Plugin& plugin : plugins) {
    for (const Flag& flag : plugin.flags) {
      double& value = values.emplace(flag.name, flag.fallback).first->second;
      table.push_back(flag.is_switch ? switch_over(flag, value)
                      : flag.choices.empty()
                          ? real_setting(flag.name, value, {flag.least, flag.most}, flag.help)
                          : choice_setting(flag.name, value, flag.choices, flag.help));
      table.back().is_plugins = true;
    }
  }
  return table;
}

Settings without_shadowed(Settings table) {
  std::set<std::string> taken;
  for (const Setting& setting : table) {
    if (setting.is_plugins) taken.insert(setting.name);
  }
  std::erase_if(table, [&](const Setting& setting) {
    return !setting.is_plugins && taken.contains(setting.name);
  });
  return table;
}

std::string suggestion(std::string_view word, const Setting::Words& candidates) {
  const auto distance = [&](const std::string& other) { return edit_distance(word, other); };
  const auto nearest = std::min_element(
      candidates.begin(), candidates.end(),
      [&](const std::string& a, const std::string& b) { return distance(a) < distance(b); });
  if (nearest == candidates.end() || distance(*nearest) > std::max<size_t>(word.size() / 3, 2))
    return "";
  return fmt::format("; did you mean {}?", *nearest);
}

std::string json_key(const std::string& name) { return with_replaced(name, '-', '_'); }
std::string flag_of(const std::string& key) { return "--" + with_replaced(key, '_', '-'); }

std::string value_text(const Json& value) {
  if (value.is_number_float()) return fmt::format("{:.12g}", value.get<double>());
  if (value.is_null() || value == Json::array() || value == Json("")) return "unset";
  if (value.is_string()) return value;
  if (!value.is_array()) return value.dump();
  std::string words;
  for (const Json& word : value) words += (words.empty() ? "" : " ") + value_text(word);
  return words;
}

Json settings_to_json(const Settings& table) {
  Json object = Json::object();
  for (const Setting& setting : table) {
    Json& entry = object[json_key(setting.name)];
    std::visit(
        [&]<class Value>(const Value& value) {
          if constexpr (!std::is_same_v<Value, std::monostate>) entry = value;
        },
        setting.get());
  }
  return object;
}

Setting::Words settings_from_json(const Settings& table, const Json& object) {
  require(object.is_object(), "its settings are not a JSON object");
  Setting::Words unknown;
  for (const auto& item : object.items()) {
    const auto setting = std::find_if(table.begin(), table.end(), [&](const Setting& known) {
      return json_key(known.name) == item.key();
    });
    const Json& value = item.value();
    if (setting == table.end()) {
      unknown.push_back(flag_of(item.key()));
    } else if (setting->is_list()) {
      setting->set(value.get<Setting::Words>());
    } else if (!value.is_null()) {
      setting->set({value.is_string() ? value.get<std::string>() : value.dump()});
    }
  }
  return unknown;
}

}  // namespace clearhead
