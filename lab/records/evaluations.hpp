// eval.json: what `eval` has found for a run at each sequence length, which its report draws.
#pragma once

#include <filesystem>

#include "tensor/json.hpp"

namespace clearhead {

// Adds rows of results for the run's present weights. `data` names what was read, and is empty for
// the validation set. Earlier rows stay if they are of other lengths on the same data.
void record_evaluation(const std::filesystem::path& run, const std::vector<std::string>& data,
                       const std::vector<Json>& rows);

struct Evaluation {
  std::vector<std::string> data;
  std::map<int64_t, Json> by_context;
};

// It has no rows if the run was never evaluated, or has been trained further since.
Evaluation read_evaluation(const std::filesystem::path& run);

}  // namespace clearhead
