#include "lab/models/config_file.hpp"

#include "lab/records/architecture.hpp"

namespace clearhead {
namespace {

constexpr const char* own_type = "clearhead";

GPTConfig read_as(const Family& family, const Json& file) {
  GPTConfig config = family.read(file);
  config.context = config.positions;
  return config;
}

// So that two configs with one forward pass are equal.
GPTConfig canonical(GPTConfig config) {
  config = config.resolved();
  config.positions = config.longest_text();
  if (config.qk_norm == QKNormForm::none) config.qk_norm_order = QKNormOrder::before_rope;
  return config;
}

struct Attempt {
  const Family* family;
  Json file;
  Json lost;  // the settings that do not survive being written and read back
};

std::optional<Attempt> attempt(const Family& family, const GPTConfig& config, Json file) try {
  file.update(family.write(config));
  return Attempt{&family, file, differences(config, canonical(read_as(family, file)))};
} catch (const InputError&) {
  return std::nullopt;  // the type cannot hold such sizes at all
}

Attempt nearest_attempt(const GPTConfig& config, const Json& inherited) {
  Json start =
      inherited.is_null() ? Json{{"bos_token_id", nullptr}, {"eos_token_id", nullptr}} : inherited;
  for (const char* outdated :
       {"dtype", "rope_parameters", "transformers_version", own_type, "nearest_model_type"})
    start.erase(outdated);
  std::optional<Attempt> best;
  if (inherited.contains("model_type")) best = attempt(family_of(inherited), config, start);
  for (const Family& family : families()) {
    if (best && best->lost.empty()) break;
    const std::optional<Attempt> other = attempt(family, config, start);
    if (other && (!best || other->lost.size() < best->lost.size())) best = other;
  }
  return best.value();
}

}  // namespace

Json describe_model(ModelDescription model, const Json& inherited) {
  auto [family, file, own] = nearest_attempt(canonical(model.config), inherited);
  own.update(settings_to_json(plugin_settings(model.plugins, model.flags)));
  file.update({{"model_type", family->type},
               {"architectures", {family->model_class}},
               {"torch_dtype", "float32"}});
  if (own.empty()) return file;
  file.erase("architectures");
  file.update({{"model_type", own_type}, {"nearest_model_type", family->type}, {own_type, own}});
  return file;
}

const Family& family_of(const Json& config) {
  require(has_entry(config, "model_type"), "it has no model_type");
  const char* key = config["model_type"] == own_type ? "nearest_model_type" : "model_type";
  return family_named(value_or<std::string>(config, key, "llama"));
}

const Family& family_in(const std::filesystem::path& folder) {
  const Json config = read_json(folder / "config.json");
  return *reading((folder / "config.json").string(), [&] { return &family_of(config); });
}

ModelDescription read_description(const Json& config, const Plugins& available) {
  const Family& family = family_of(config);
  require_among(config, "quantization_config", {});
  ModelDescription model = {read_as(family, config), available, {}};
  if (config["model_type"] == own_type) {
    Settings table = plugin_settings(model.plugins, model.flags);
    append(table, architecture_settings(model.config));
    for (const std::string& flag : settings_from_json(table, config.at(own_type))) {
      refuse(
          "the model was trained with {}, which this program lacks; build that plugin in with "
          "./run --with FILE.cpp",
          flag);
    }
  }
  model.config = model.config.resolved();
  return model;
}

}  // namespace clearhead
