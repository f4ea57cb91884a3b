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
  Evaluation evaluation = read_evaluation(run);
  if (evaluation.data != data) evaluation.by_context.clear();
  for (const Json& row : rows) evaluation.by_context[row.at("context")] = row;
  Json results = Json::array();
  for (const auto& [context, row] : evaluation.by_context) results.push_back(row);
  write_json(run / "eval.json",
             {{"steps", steps_of_weights(run)}, {"data", data}, {"results", results}});
}

Evaluation read_evaluation(const std::filesystem::path& run) {
  const std::filesystem::path path = run / "eval.json";
  if (run.empty() || !std::filesystem::exists(path)) return {};
  const Json file = read_json_object(path);
  // A copy of a run may have left its weights behind.
  if (std::filesystem::exists(run / "model") &&
      file.value("steps", Json()) != steps_of_weights(run))
    return {};
  return reading(path.string(), [&] {
    Evaluation evaluation = {file.at("data"), {}};
    for (const Json& row : file.at("results")) evaluation.by_context[row.at("context")] = row;
    return evaluation;
  });
}

}  // namespace clearhead
