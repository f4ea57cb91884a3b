// The rows of another program's log, in the order written and under that program's own names.
#pragma once

#include <filesystem>
#include <optional>

#include "tensor/json.hpp"

namespace clearhead::foreign {

struct Table {
  std::string kind;             // such as "CSV"
  std::vector<Json> rows = {};  // flat objects, in which null is a number that is not finite
  std::string run = {};         // its name, if the file holds several runs
  // Some writers put null, or NaN, wherever a row lacks a metric.
  bool may_pad_with_null = false;
  std::vector<std::string> notes = {};
};

// A Weights & Biases chart exports several runs in one file.
std::vector<Table> tables_in_csv(std::string_view text);
// JSON Lines, a list of rows, or a Trainer's state.
Table table_in_json(std::string_view text);
// The scalars in the TensorBoard event files of one run.
Table table_in_events(const std::vector<std::filesystem::path>& files);

// Reads a number as Python prints it, including "nan" and "tensor(1.5)".
std::optional<double> number_in_text(std::string_view text);

}  // namespace clearhead::foreign
