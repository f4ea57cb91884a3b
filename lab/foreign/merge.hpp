// Turns a log's rows into lines like those of metrics.jsonl: one for each step, with our names.
#pragma once

#include "lab/foreign/names.hpp"
#include "lab/foreign/table.hpp"
#include "lab/records/metrics.hpp"

namespace clearhead::foreign {

ImportedLog merge_rows(Table table, const NameMap& given);

}  // namespace clearhead::foreign
