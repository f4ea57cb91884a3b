#include "lab/foreign/table.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::foreign {
namespace {

void require_shallow(const Json& value, int depth) {
  require(depth <= 8, "its values are nested more than 8 deep");
  if (!value.is_structured()) return;
  for (const Json& inner : value) require_shallow(inner, depth + 1);
}

// {"train": {"loss": "2.5"}} becomes {"train/loss": 2.5}.
void flatten_into(Json& row, const std::string& prefix, Json& object) {
  for (const auto& entry : object.items()) {
    Json& value = entry.value();
    if (value.is_object()) {
      flatten_into(row, prefix + entry.key() + "/", value);
      continue;
    }
    const auto number = value.is_string() ? number_in_text(value.get<std::string>()) : std::nullopt;
    row[prefix + entry.key()] = number ? Json(*number) : std::move(value);
  }
}

void add_row(Table& table, Json& object) {
  require(object.is_object(), "each row must be a JSON object");
  require_shallow(object, -1);
  flatten_into(table.rows.emplace_back(Json::object()), "", object);
}

std::optional<Json> parsed_if_whole(std::string_view line) {
  try {
    return parse_python_json(line);
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

Table table_in_document(Json document) {
  Table table = {.kind = "JSON", .may_pad_with_null = true};
  if (document.is_object()) {
    require(document.contains("log_history"),
            "it is neither JSON Lines nor a list of rows, and has no \"log_history\" as a "
            "Trainer's state would");
    table = {"Hugging Face Trainer"};
    document = Json(std::move(document["log_history"]));
  }
  require(document.is_array(), "\"log_history\" must be a list");
  for (Json& row : document) {
    // The Trainer ends with totals and means over the whole run.
    if (!row.contains("train_runtime")) add_row(table, row);
  }
  return table;
}

}  // namespace

// A job that is killed leaves half a line, which is either last or followed by the next job's.
Table table_in_json(std::string_view text) {
  const size_t start = std::min(text.find_first_not_of(" \t\n"), text.size());
  const std::string_view first = text.substr(start, text.find('\n', start) - start);
  if (first == "{" || first.starts_with('[') || text.find("\"log_history\"") != text.npos)
    return table_in_document(parse_python_json(text));

  Table table = {.kind = "JSON Lines", .may_pad_with_null = true};
  std::vector<size_t> torn;
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t end = text.find('\n');
    const std::string_view line = text.substr(0, end);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.find_first_not_of(" \t") == line.npos) continue;
    std::optional<Json> row = parsed_if_whole(line);
    if (!row && end == text.npos) break;
    if (!row && line.starts_with('{') && parsed_if_whole(text.substr(0, text.find('\n')))) {
      torn.push_back(number);
      continue;
    }
    reading(fmt::format("line {}", number), [&] {
      if (!row) row = parse_python_json(line);  // which throws, and says what is wrong
      add_row(table, *row);
    });
  }
  if (!torn.empty()) {
    table.notes.push_back(
        fmt::format("Line {} is not complete JSON, and was skipped{}.", torn[0],
                    torn.size() > 1 ? fmt::format(" with {} more like it", torn.size() - 1) : ""));
  }
  return table;
}

}  // namespace clearhead::foreign
