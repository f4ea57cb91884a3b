#include "lab/records/evaluations.hpp"

#include "lab/support/json_file.hpp"
#include "tensor/safetensors_reader.hpp"

namespace clearhead {
namespace {

std::string steps_of_weights(const std::filesystem::path& run) {
  return std::map(SafetensorsReader(run / "model/model.safetensors").metadata())["steps"];
}

}  // namespace

void record_evaluation(const std::filesystem::path& run, const std::vector<std::string>& data,
                       const std::vector<Json>& rows) {
  Evaluations all = read_evaluations(run);
  for (const Json& row : rows) (all[data][row.at("context")] = row)["data"] = data;
  Json results = Json::array();
  for (const auto& [read, by_context] : all) {
    for (const auto& [context, row] : by_context) results.push_back(row);
  }
  write_json(run / "eval.json", {{"steps", steps_of_weights(run)}, {"results", results}});
}

Evaluations read_evaluations(const std::filesystem::path& run) {
  const std::filesystem::path path = run / "eval.json";
  if (run.empty() || !std::filesystem::exists(path)) return {};
  const Json file = read_json_object(path);
  // A copy of a run may have left its weights behind.
  if (std::filesystem::exists(run / "model") &&
      file.value("steps", Json()) != steps_of_weights(run))
    return {};
  return reading(path.string(), [&] {
    Evaluations all;
    for (const Json& row : file.at("results")) all[row.at("data")][row.at("context")] = row;
    return all;
  });
}

}  // namespace clearhead
