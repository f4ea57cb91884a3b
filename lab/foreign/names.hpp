// Which of a log's columns hold the metrics that the diagnosis reads.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "lab/records/setting.hpp"

namespace clearhead::foreign {

// From our name for a metric to the log's.
using NameMap = std::map<std::string, std::string>;

// The flag --map, for `diagnose` and `report`.
Setting map_setting(Setting::Words& words);
NameMap parse_name_map(const Setting::Words& words);

struct Column {
  size_t count = 0;  // of its values
  bool has_lists = false;
};

struct Source {
  std::string column;
  std::vector<size_t> place = {};  // a layer, or a layer and a head, if the column has only that
};

// From our name for a metric to its column, or to a column for each layer or head.
using Sources = std::map<std::string, std::vector<Source>>;

Sources recognise(const std::map<std::string, Column>& columns, const NameMap& given);

// Whether this is our name for a metric that `recognise` looks for.
bool is_known_metric(const std::string& name);
// Whether a word of the name is one such as "val" or "test".
bool names_held_out_data(const std::string& name);

}  // namespace clearhead::foreign
