#include "lab/records/summary.hpp"

#include "lab/records/setting.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead {

Json RunSummary::to_json() const {
  return {{"status", status_name()},
          {"steps", steps},
          {"val_loss", val_loss},
          {"initial_loss", initial_loss},
          {"max_logit", max_logit},
          {"entropy", entropy},
          {"seconds", seconds},
          {"diagnosis", diagnosis},
          {"val_bits_per_byte", val_bits_per_byte},
          {"initial_val_loss", initial_val_loss}};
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
                          .initial_val_loss = number_entry(fields, "initial_val_loss")};
    choice_setting("STATUS", summary.status, run_status_names, "")
        .set({value_or<std::string>(fields, "status", "")});
    return summary;
  });
}

}  // namespace clearhead
