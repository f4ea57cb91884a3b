#include "lab/foreign/merge.hpp"

#include <cmath>

#include "lab/support/json_file.hpp"

namespace clearhead::foreign {
namespace {

struct Entry {  // NOLINT(bugprone-exception-escape): moving a Json does not throw
  int64_t step;
  Json value;
};

using Series = std::vector<Entry>;

bool is_blank(const Json& value) {
  static const std::set<Json> words = {"", "-", "None", "null", "NULL", "NA", "N/A", "n/a", "#N/A"};
  return value.is_string() && words.contains(value);
}

// In a row such as {"split": "val", "loss": 2}, the loss is "val/loss".
void name_by_split(Json& row, const std::set<std::string>& axes) {
  for (const char* key : {"split", "mode", "phase", "stage"}) {
    const auto split = row.find(key);
    if (split == row.end() || !split->is_string() || !names_held_out_data(*split)) continue;
    Json renamed = Json::object();
    for (const auto& cell : row.items()) {
      const bool stays = axes.contains(cell.key()) || names_held_out_data(cell.key());
      renamed[stays ? cell.key() : split->get<std::string>() + "/" + cell.key()] = cell.value();
    }
    row = std::move(renamed);
    return;
  }
}

std::map<std::string, Column> columns_of(const std::vector<Json>& rows) {
  std::map<std::string, Column> columns;
  for (const Json& row : rows) {
    for (const auto& cell : row.items()) {
      Column& column = columns[cell.key()];
      column.count += cell.value().is_null() ? 0 : 1;
      column.has_lists |= cell.value().is_array();
    }
  }
  return columns;
}

// A row without a step belongs to the row before it. Before the first step, that gives -1.
std::vector<int64_t> steps_of(const std::vector<Json>& rows, const std::string& column) {
  std::vector<int64_t> steps;
  int64_t step = -1, earlier_epochs = 0;
  double last_epoch = NAN;
  for (const Json& row : rows) {
    if (has_entry(row, column) && !is_blank(row[column])) {
      const double number = row[column].is_number() ? row[column].get<double>() : NAN;
      require(number >= 0 && number < 1e15 && number == std::floor(number),
              "after step {}, \"{}\" is {}, which is not a whole number",
              std::max<int64_t>(step, 0), column, excerpt(row[column]));
      // Some loops count their steps afresh in each epoch.
      const Json epoch = row.value("epoch", Json());
      const auto counted = static_cast<int64_t>(number);
      if (epoch.is_number() && epoch > last_epoch && earlier_epochs + counted < step)
        earlier_epochs = step + (counted == 0 ? 1 : 0);
      if (epoch.is_number() && epoch < last_epoch) earlier_epochs = 0;
      if (epoch.is_number()) last_epoch = epoch;
      step = earlier_epochs + counted;
      require(step < int64_t{1} << 53, "it counts more than 2^53 steps");
    }
    steps.push_back(step);
  }
  return steps;
}

// Restarts are rare. If steps go back more often than that, the rows are only out of order.
std::vector<size_t> order_of_rows(const std::vector<Json>& rows, const std::vector<int64_t>& steps,
                                  const std::string& loss) {
  std::vector<size_t> order;
  size_t losses = 0, backward = 0;
  int64_t last = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (steps[i] < 0) continue;
    order.push_back(i);
    if (!rows[i].contains(loss)) continue;
    ++losses;
    backward += steps[i] < std::exchange(last, steps[i]) ? 1 : 0;
  }
  if (backward > 1 && 4 * backward > losses)
    std::ranges::stable_sort(order, {}, [&](size_t i) { return steps[i]; });
  return order;
}

void drop_after(Series& series, int64_t step) {
  while (!series.empty() && series.back().step > step) series.pop_back();
}

std::string describe_restart(const Series& loss, int64_t step) {
  double highest = -HUGE_VAL;
  for (auto entry = loss.rbegin(); entry != loss.rend() && entry->step >= step; ++entry)
    highest = std::max(highest, entry->value.is_number() ? entry->value.get<double>() : HUGE_VAL);
  return fmt::format(
      "The log goes back from step {} to step {}, as after a restart. The steps that were "
      "replaced are left out; in them, the loss {}.",
      loss.back().step, step,
      std::isfinite(highest) ? fmt::format("was at most {:.3g}", highest) : "stopped being finite");
}

// Nulls that keep giving way to numbers are padding. So is a last run of them that is no longer.
void drop_padding(Series& series) {
  size_t gaps = 0, longest = 0, run = 0;
  for (const Entry& entry : series) {
    if (!entry.value.is_null() && run > 0) ++gaps, longest = std::max(longest, run);
    run = entry.value.is_null() ? run + 1 : 0;
  }
  if (gaps < 2) return;
  const int64_t broken_from = run > longest ? series[series.size() - run].step : INT64_MAX;
  std::erase_if(series, [&](const Entry& x) { return x.value.is_null() && x.step < broken_from; });
}

class Merger {
 public:
  Merger(Table table, const NameMap& given) : table_(std::move(table)) {
    const Sources before = recognise(columns_of(table_.rows), step_only(given));
    step_ = before.contains("step") ? before.at("step")[0].column : "";
    for (Json& row : table_.rows) name_by_split(row, {step_, "epoch"});
    for (const auto& [metric, sources] : recognise(columns_of(table_.rows), given)) {
      log_.names[metric] = sources[0].column + (sources.size() > 1 ? ", and others like it" : "");
      for (const Source& source : sources) meanings_[source.column] = {metric, source.place};
    }
  }

  ImportedLog merge() && {
    log_.kind = table_.kind;
    log_.notes = table_.notes;
    const std::string loss = column_of("loss");
    const std::vector<int64_t> steps =
        step_.empty() ? count_rows(loss) : steps_of(table_.rows, step_);
    for (const size_t i : order_of_rows(table_.rows, steps, loss)) {
      if (has_entry(table_.rows[i], loss)) notice_restart(series_[loss], steps[i]);
      add_row(std::move(table_.rows[i]), steps[i]);
    }
    if (restarts_ > 1) log_.notes.push_back(fmt::format("It restarts {} times in all.", restarts_));

    std::map<int64_t, Json> lines;
    for (auto& [column, series] : series_) {
      if (table_.may_pad_with_null) drop_padding(series);
      for (Entry& entry : series) place_of(column, lines[entry.step]) = std::move(entry.value);
    }
    for (auto& [step, line] : lines) {
      line["step"] = step;
      log_.lines.push_back(std::move(line));
    }
    return std::move(log_);
  }

 private:
  struct Meaning {
    std::string metric;
    std::vector<size_t> place;
  };

  static NameMap step_only(NameMap names) {
    std::erase_if(names, [](const auto& entry) { return entry.first != "step"; });
    return names;
  }

  std::string column_of(const std::string& metric) const {
    return log_.names.contains(metric) ? log_.names.at(metric) : "";
  }

  std::vector<int64_t> count_rows(const std::string& loss) {
    if (!table_.rows.empty())
      log_.notes.emplace_back("No column gives the step, so the rows are counted from 1.");
    std::vector<int64_t> steps;
    int64_t count = 0;
    for (const Json& row : table_.rows)
      steps.push_back(count += loss.empty() || row.contains(loss) ? 1 : 0);
    return steps;
  }

  // The steps after the checkpoint are not part of the run that went on.
  void notice_restart(const Series& loss, int64_t step) {
    if (loss.empty() || step >= loss.back().step) return;
    if (++restarts_ <= 3) log_.notes.push_back(describe_restart(loss, step));
    for (auto& entry : series_) drop_after(entry.second, step);
  }

  void add_row(Json row, int64_t step) {
    const bool is_validation = has_entry(row, column_of("val_loss"));
    for (const auto& cell : row.items()) {
      const std::string& column = cell.key();
      Json& value = cell.value();
      if (column == step_ || is_blank(value)) continue;
      if (!value.is_number() && !value.is_array() && !value.is_null()) {
        if (!meanings_.contains(column)) continue;
        refuse("at step {}, \"{}\" is {}, which is not a number", step, column, excerpt(value));
      }
      if (value.is_number() && !std::isfinite(value.get<double>())) value = nullptr;
      const bool can_diverge = column == column_of("loss") || column == column_of("grad_norm");
      if (value.is_null() && table_.may_pad_with_null && (is_validation || !can_diverge)) continue;
      Series& series = series_[column];
      drop_after(series, step - 1);
      series.push_back({step, std::move(value)});
    }
  }

  Json& place_of(const std::string& column, Json& line) const {
    if (!meanings_.contains(column))
      return line[is_known_metric(column) ? column + " (as logged)" : column];
    Json* place = &line[meanings_.at(column).metric];
    for (const size_t index : meanings_.at(column).place) {
      if (!place->is_array()) *place = Json::array();
      while (place->size() <= index) place->push_back(Json::array());  // not measured
      place = &(*place)[index];
    }
    return *place;
  }

  Table table_;
  std::string step_;
  std::map<std::string, Meaning> meanings_;
  std::map<std::string, Series> series_;
  size_t restarts_ = 0;
  ImportedLog log_;
};

}  // namespace

ImportedLog merge_rows(Table table, const NameMap& given) {
  return Merger(std::move(table), given).merge();
}

}  // namespace clearhead::foreign
