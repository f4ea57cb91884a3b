// eval.json: what `eval` has found for a run at each sequence length, which its report draws.
#pragma once

#include <filesystem>

#include "tensor/json.hpp"

namespace clearhead {

// Adds rows of results for the run's present weights. `data` names what was read, and is empty for
// the validation set. Earlier rows stay, unless they are of the same length and data.
void record_evaluation(const std::filesystem::path& run, const std::vector<std::string>& data,
                       const std::vector<Json>& rows);

// By the data, and then by the sequence length.
using Evaluations = std::map<std::vector<std::string>, std::map<int64_t, Json>>;

// There are none if the run was never evaluated, or has been trained further since.
Evaluations read_evaluations(const std::filesystem::path& run);

}  // namespace clearhead
