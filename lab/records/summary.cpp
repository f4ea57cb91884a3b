#include "lab/records/summary.hpp"

#include "lab/records/setting.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead {

Json RunSummary::to_json() const {
  Json fields = {{"status", status_name()},
                 {"steps", steps},
                 {"val_loss", val_loss},
                 {"initial_loss", initial_loss},
                 {"max_logit", max_logit},
                 {"entropy", entropy},
                 {"seconds", seconds},
                 {"diagnosis", diagnosis},
                 {"val_bits_per_byte", val_bits_per_byte},
                 {"initial_val_loss", initial_val_loss}};
  add_scores(scores, fields);
  return fields;
}

void RunSummary::take(std::map<std::string, double> validation) {
  val_loss = validation.extract("loss").mapped();
  if (const auto bits = validation.extract("bits_per_byte")) val_bits_per_byte = bits.mapped();
  scores = std::move(validation);
}

void add_scores(const std::map<std::string, double>& scores, Json& object) {
  for (const auto& [name, score] : scores) object.emplace(name, object["scores"][name] = score);
}

std::map<std::string, double> scores_in(const Json& object) {
  const Json listed = value_or<Json::object_t>(object, "scores", {});
  std::map<std::string, double> scores;
  for (const auto& entry : listed.items()) scores[entry.key()] = number_entry(listed, entry.key());
  return scores;
}

std::optional<RunSummary> read_summary(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "summary.json";
  if (!std::filesystem::exists(path)) return std::nullopt;
  const Json fields = read_json_object(path);
  return reading(path.string(), [&] {
    RunSummary summary = {.steps = value_or<int64_t>(fields, "steps", 0),
                          .val_loss = number_entry(fields, "val_loss"),
                          .initial_loss = number_entry(fields, "initial_loss"),
                          .max_logit = number_entry(fields, "max_logit"),
                          .entropy = number_entry(fields, "entropy"),
                          .seconds = number_entry(fields, "seconds"),
                          .diagnosis = value_or<Setting::Words>(fields, "diagnosis", {}),
                          .val_bits_per_byte = number_entry(fields, "val_bits_per_byte"),
                          .initial_val_loss = number_entry(fields, "initial_val_loss"),
                          .scores = scores_in(fields)};
    choice_setting("STATUS", summary.status, run_status_names, "")
        .set({value_or<std::string>(fields, "status", "")});
    return summary;
  });
}

}  // namespace clearhead
