#include "lab/report/history.hpp"

#include <cmath>

#include "lab/charts/markup.hpp"
#include "tensor/json.hpp"

namespace clearhead::reporting {

using namespace charts;

namespace {

// The numbers in nested lists. One null, which stands for NaN, makes all three results NaN.
class Tally {
 public:
  void add(const Json& value, int depth = 0) {
    require(depth <= 8, "a metric's lists are nested more than 8 deep");
    if (value.is_array()) {
      for (const Json& item : value) add(item, depth + 1);
    } else if (value.is_number() || value.is_null()) {
      const double number = value.is_null() ? no_value : value.get<double>();
      lowest_ = std::min(lowest_, number);
      highest_ = std::max(highest_, number);
      sum_ += number;
      ++count_;
    }
  }

  bool is_empty() const { return count_ == 0; }
  double lowest() const { return std::isnan(mean()) ? no_value : lowest_; }
  double highest() const { return std::isnan(mean()) ? no_value : highest_; }
  double mean() const { return sum_ / count_; }

 private:
  double lowest_ = HUGE_VAL, highest_ = -HUGE_VAL, sum_ = 0, count_ = 0;
};

class HistoryReader {
 public:
  HistoryReader(LayerGroups groups, size_t most_readings)
      : groups_(groups), most_readings_(most_readings) {}

  void add_line(const Json& line) {
    history.last_step = line.at("step");
    for (auto entry = line.begin(); entry != line.end(); ++entry) {
      if (entry.key() == "step") continue;
      const bool is_entropy = entry.key() == "entropy";
      const bool is_finite =
          record(entry.key(), *entry, is_entropy ? &Tally::lowest : &Tally::highest);
      if (is_entropy && entry->is_array()) record(History::mean_entropy, *entry, &Tally::mean);
      if (is_finite && is_entropy) keep_heads(*entry, history.entropy);
      if (is_finite && entry.key() == "max_logit") keep_heads(*entry, history.max_logit);
    }
  }

  History history;

 private:
  // Returns whether the value held numbers, all of them finite.
  bool record(const std::string& name, const Json& value, double (Tally::*reduce)() const) {
    // A model that skips layers at random may not have shown its last ones yet.
    const bool is_of_heads = name == "max_logit" || name.ends_with("entropy");
    const bool by_layer =
        value.is_array() && groups_.layers > 0 &&
        (is_of_heads ? value.size() <= groups_.layers : value.size() == groups_.layers);
    std::vector<Tally> tallies(by_layer ? groups_.count() : 1);
    if (!by_layer) tallies[0].add(value);
    for (size_t group = 0; by_layer && group < groups_.count(); ++group) {
      for (size_t layer = groups_.first_of(group); layer < groups_.first_of(group + 1); ++layer)
        tallies[group].add(layer < value.size() ? value[layer] : Json::array());
    }
    if (std::ranges::all_of(tallies, &Tally::is_empty)) return false;
    if (history.metrics.size() >= History::most_metrics && !history.metrics.contains(name) &&
        !foreign::is_known_metric(name)) {
      history.has_more_metrics = true;
      return false;
    }

    require(name.size() <= 200, "a metric's name is over the limit of 200 bytes");
    MetricHistory& metric = history.metrics[name];
    if (metric.traces.empty())
      metric = {std::vector(tallies.size(), Trace(most_readings_)), value.is_array()};
    require(value.is_null() || metric.traces.size() == tallies.size(),
            "\"{}\" has another shape than on earlier lines", visible(name));
    bool is_finite = true;
    for (size_t i = 0; i < metric.traces.size(); ++i) {
      if (!value.is_null() && tallies[i].is_empty()) continue;
      const double number = value.is_null() ? no_value : (tallies[i].*reduce)();
      metric.traces[i].add({history.last_step, number});
      is_finite &= std::isfinite(number);
    }
    return is_finite;
  }

  // Only a full grid of layers and heads can be drawn as a map.
  void keep_heads(const Json& value, HeadValues& heads) const {
    const auto is_row = [&](const Json& layer) {
      return layer.is_array() && !layer.empty() && layer.size() == value[0].size() &&
             std::ranges::all_of(layer, &Json::is_number);
    };
    if (value.is_array() && std::ranges::all_of(value, is_row))
      heads = {history.last_step, value.get<std::vector<std::vector<double>>>()};
  }

  LayerGroups groups_;
  size_t most_readings_;
};

}  // namespace

History read_history(const RunResult& run, LayerGroups groups, size_t most_readings) {
  HistoryReader reader(groups, most_readings);
  for_each_line(run, [&](const Json& line) { reader.add_line(line); });
  return std::move(reader.history);
}

}  // namespace clearhead::reporting
