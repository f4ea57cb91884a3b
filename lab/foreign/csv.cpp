#include <algorithm>
#include <map>

#include "lab/foreign/table.hpp"
#include "lab/support/number.hpp"

namespace clearhead::foreign {
namespace {

using Cells = std::vector<std::string>;

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

// Spreadsheets that write a decimal comma separate their cells with semicolons.
char separator_of(std::string_view text) {
  const std::string_view start = text.substr(0, 1 << 16);
  for (const char separator : {'\t', ';'}) {
    if (2 * std::ranges::count(start, separator) > std::ranges::count(start, '\n'))
      return separator;
  }
  return ',';
}

// Removes the first row from the text. Inside quotes, a doubled quote stands for one.
Cells take_row(std::string_view& text, char separator) {
  Cells cells(1);
  bool is_quoted = false;
  size_t at = 0;
  for (; at < text.size() && (is_quoted || text[at] != '\n'); ++at) {
    if (is_quoted && text.substr(at, 2) == "\"\"") {
      cells.back() += text[++at];
    } else if (text[at] == '"' && (is_quoted || trimmed(cells.back()).empty())) {
      is_quoted = !is_quoted;
    } else if (text[at] == separator && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += text[at];
    }
  }
  require(!is_quoted || !text.ends_with('\n'), "a quotation mark is never closed");
  text.remove_prefix(std::min(at + 1, text.size()));
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  return cells;
}

Json value_in(const std::string& cell, char separator) {
  if (cell.starts_with('[') && std::ranges::count(cell, '[') <= 1025) {  // by layer and head
    if (Json list = Json::parse(cell, nullptr, false); list.is_array()) return list;
  }
  std::string digits = cell;
  if (separator != ',') std::ranges::replace(digits, ',', '.');
  const std::optional<double> number = number_in_text(digits);
  return number ? Json(*number) : Json(cell);
}

// A title may stand above the header and units below it, and both have fewer different cells. A
// restarted job may write the header again, in another order.
bool replaces_header(const Cells& cells, const Cells& header, bool follows_data) {
  std::set<std::string> names(cells.begin(), cells.end()), before(header.begin(), header.end());
  names.erase(""), before.erase("");
  if (!follows_data) return names.size() >= before.size();
  return std::ranges::count_if(names, [&](const auto& name) { return before.contains(name); }) > 1;
}

// Its columns are the horizontal axis, then "RUN - METRIC", "RUN - METRIC__MIN" and so on.
bool is_wandb_chart(const Cells& header) {
  return header.size() > 1 && std::all_of(header.begin() + 1, header.end(), [](const auto& name) {
           return name.empty() || name.find(" - ") != name.npos;
         });
}

std::vector<Table> split_by_run(const Table& chart, const std::string& axis) {
  std::map<std::string, Table> runs;
  for (const Json& row : chart.rows) {
    std::map<std::string, Json> parts;
    for (const auto& cell : row.items()) {
      const std::string& name = cell.key();
      const size_t dash = name.rfind(" - ");
      if (dash != name.npos && !name.ends_with("__MIN") && !name.ends_with("__MAX"))
        parts[name.substr(0, dash)][name.substr(dash + 3)] = cell.value();
    }
    for (auto& [run, part] : parts) {
      if (row.contains(axis)) part[axis] = row[axis];
      runs.try_emplace(run, Table{.kind = "Weights & Biases CSV", .run = run})
          .first->second.rows.push_back(std::move(part));
    }
  }
  std::vector<Table> tables;
  tables.reserve(runs.size());
  for (auto& entry : runs) tables.push_back(std::move(entry.second));
  return tables;
}

}  // namespace

std::optional<double> number_in_text(std::string_view text) {
  if (text.starts_with("tensor(")) text = text.substr(7, text.find_first_of(",)") - 7);
  if (text.starts_with('+')) text.remove_prefix(1);
  return parse_double(std::string(text));
}

std::vector<Table> tables_in_csv(std::string_view text) {
  const char separator = separator_of(text);
  const bool may_be_cut_short = !text.ends_with('\n');
  Table table = {"CSV"};
  Cells header;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string place = fmt::format("row {}", number);
    const Cells cells = reading(place, [&] { return take_row(text, separator); });
    std::vector<Json> values;
    for (const std::string& cell : cells) values.push_back(value_in(cell, separator));
    if (std::ranges::none_of(values, &Json::is_number)) {
      if (replaces_header(cells, header, !table.rows.empty())) header = cells;
      continue;
    }
    if (cells[0].starts_with('#')) continue;
    if (text.empty() && may_be_cut_short && cells.size() < header.size()) break;
    require(!header.empty(), "{} has numbers, and no header above it names the columns", place);
    Json& row = table.rows.emplace_back(Json::object());
    for (size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].empty()) continue;
      require(i < header.size(), "{} has {} cells, and the header names only {}", place,
              cells.size(), header.size());
      if (header[i].empty()) continue;  // pandas writes its index under no name
      require(row.emplace(header[i], std::move(values[i])).second, "two columns are called \"{}\"",
              header[i]);
    }
  }
  require(!table.rows.empty(), "it is not JSON, and has no rows of numbers as a CSV file would");
  if (is_wandb_chart(header)) {
    if (std::vector<Table> runs = split_by_run(table, header[0]); !runs.empty()) return runs;
  }
  std::vector<Table> tables;
  tables.push_back(std::move(table));
  return tables;
}

}  // namespace clearhead::foreign
