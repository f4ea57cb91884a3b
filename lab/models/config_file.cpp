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
  if (config.rope_scaling.kind == RopeScaling::Kind::dynamic)  // which is measured from these
    config.positions = config.rope_scaling.original_positions;
  if (config.qk_norm == QKNormForm::none) config.qk_norm_order = QKNormOrder::before_rope;
  if (config.logit_divisor == static_cast<double>(config.head_size)) config.logit_divisor = 0;
  if (config.learned_positions || config.no_rope_every > config.layers) config.no_rope_every = 0;
  if (!config.layer_norm) config.layer_norm_bias = true;
  if (config.direct_queries) config.q_rank = 1;
  if (config.experts.count == 0 || config.experts.dense_layers >= config.layers)
    config.experts = {};
  if (config.window_rope_base == config.rope_base &&
      config.rope_scaling.kind == RopeScaling::Kind::none)
    config.window_rope_base = 0;

  const LayerSet given = std::exchange(config.full_layers, {});
  int64_t full = 0;
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    if (!given.contains(layer)) continue;
    config.full_layers.insert(layer);
    ++full;
  }
  if (full == config.layers) config.window_rope_base = static_cast<double>(config.window = 0);
  if (config.window == 0 && config.window_rope_base == 0) config.full_layers = {};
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

// With no exact type, the model keeps the one that it had. Failing that it takes the nearest of
// those that store its matrices as they are.
Attempt nearest_attempt(const GPTConfig& config, const Json& inherited) {
  Json start = {{"bos_token_id", nullptr}, {"eos_token_id", nullptr}, {"pad_token_id", nullptr}};
  if (!inherited.is_null()) start.update(inherited);
  for (const char* outdated : {"dtype", "rope_parameters", "transformers_version", own_type,
                               "nearest_model_type", "auto_map"})
    start.erase(outdated);
  const std::optional<Attempt> as_before =
      start.contains("model_type") ? attempt(family_of(inherited), config, start) : std::nullopt;
  if (as_before && as_before->lost.empty()) return *as_before;
  std::optional<Attempt> nearest;
  for (const Family& family : families()) {
    const std::optional<Attempt> other = attempt(family, config, start);
    if (other && other->lost.empty()) return *other;
    if (other && family.names.joined.empty() &&
        (!nearest || other->lost.size() < nearest->lost.size()))
      nearest = other;
  }
  return as_before ? *as_before : nearest.value();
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
  require_among(config, "per_layer_config", {Json::object()});
  require_among(config, "is_causal", {true});
  require_among(config, "use_bidirectional_attention", {false});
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
  if (GPTConfig& c = model.config; c.attention == AttentionKind::mha)
    c.q_rank = c.kv_rank = c.rope_dim = 0;
  model.config = model.config.resolved();
  return model;
}

bool same_forward_pass(ModelDescription a, ModelDescription b) {
  b.config.context = a.config.context;
  b.config.positions = a.config.positions;
  const auto switched_on = [](ModelDescription& model) {
    FlagValues unset;
    return Json::diff(settings_to_json(plugin_settings(model.plugins, unset)),
                      settings_to_json(plugin_settings(model.plugins, model.flags)));
  };
  return switched_on(a) == switched_on(b) &&
         differences(canonical(a.config), canonical(b.config)).empty();
}

}  // namespace clearhead
