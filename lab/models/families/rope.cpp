#include "lab/models/families/rope.hpp"

#include <cmath>

#include "lab/models/families/common.hpp"

namespace clearhead {
namespace {

using Kind = RopeScaling::Kind;

void read_yarn(const Json& parameters, RopeScaling& scaling) {
  const auto unless_zero = [&](const char* key, double fallback) {
    const double value = value_or(parameters, key, 0.0);
    return value != 0 ? value : fallback;
  };
  scaling.slow_turns = unless_zero("beta_slow", 1);
  scaling.fast_turns = unless_zero("beta_fast", 32);
  scaling.whole_pairs = value_or(parameters, "truncate", true);
  const double rotary = unless_zero("mscale", 0), all = unless_zero("mscale_all_dim", 0);
  const double implied = rotary != 0 && all != 0 ? yarn_lengthening(scaling.factor, rotary) /
                                                       yarn_lengthening(scaling.factor, all)
                                                 : yarn_lengthening(scaling.factor, 1);
  scaling.lengthening = value_or(parameters, "attention_factor", implied);
}

}  // namespace

double yarn_lengthening(double factor, double strength) {
  return factor <= 1 ? 1 : 0.1 * strength * std::log(factor) + 1;
}

Json rope_parameters_of(const Json& file) {
  const Json scaling = value_or(file, "rope_scaling", Json());
  Json parameters = !scaling.empty() ? scaling : value_or(file, "rope_parameters", Json::object());
  require(parameters.is_object(), "rope_scaling and rope_parameters must be objects, not {}",
          excerpt(parameters));
  if (const char* key = "original_max_position_embeddings"; has_entry(file, key))
    parameters[key] = file[key];
  return parameters;
}

void read_rope_parameters(const Json& parameters, GPTConfig& config) {
  config.rope_base = value_or(parameters, "rope_theta", config.rope_base);
  const auto type =
      value_or(parameters, "rope_type", value_or<std::string>(parameters, "type", "default"));
  if (type == "default") return;
  const auto& names = RopeScaling::kind_names;
  const auto* name = std::find(names.begin() + 1, names.end(), type);
  require(name != names.end(),
          "the RoPE scaling {} is not supported; linear, dynamic, llama3 and yarn are",
          excerpt(type));
  const auto needed = [&](const char* key) {
    require(has_entry(parameters, key), "the RoPE scaling {} needs its {}", type, key);
    return value_or(parameters, key, 0.0);
  };
  RopeScaling& scaling = config.rope_scaling = {.kind = static_cast<Kind>(name - names.begin())};
  if (scaling.kind == Kind::dynamic) scaling.original_positions = config.positions;
  if (scaling.kind == Kind::llama3 || scaling.kind == Kind::yarn)
    read_size(parameters, "original_max_position_embeddings",
              scaling.original_positions = config.positions);
  const bool is_implied =
      scaling.kind == Kind::yarn && parameters.contains("factor") && parameters["factor"].is_null();
  scaling.factor = is_implied ? static_cast<double>(config.positions) /
                                    static_cast<double>(scaling.original_positions)
                              : needed("factor");
  if (scaling.kind == Kind::yarn) read_yarn(parameters, scaling);
  if (scaling.kind != Kind::llama3) return;
  scaling.slow_turns = needed("low_freq_factor");
  scaling.fast_turns = needed("high_freq_factor");
}

// These types turn a whole head, whatever partial_rotary_factor says, unless RoPE is scaled.
void read_rope(const Json& file, GPTConfig& config) {
  config.rope_base = value_or(file, "rope_theta", config.rope_base);
  const Json parameters = rope_parameters_of(file);
  read_rope_parameters(parameters, config);
  if (config.rope_scaling.kind == Kind::none) return;
  for (const Json* place : {&file, &parameters})
    require_among(*place, "partial_rotary_factor", {1});
}

Json write_rope(const GPTConfig& config) {
  const RopeScaling& scaling = config.rope_scaling;
  Json parameters;
  if (scaling.kind != Kind::none)
    parameters = {{"rope_type", RopeScaling::kind_names[static_cast<size_t>(scaling.kind)]},
                  {"factor", scaling.factor}};
  if (scaling.kind == Kind::llama3 || scaling.kind == Kind::yarn)
    parameters["original_max_position_embeddings"] = scaling.original_positions;
  if (scaling.kind == Kind::llama3)
    parameters.update(
        {{"low_freq_factor", scaling.slow_turns}, {"high_freq_factor", scaling.fast_turns}});
  if (scaling.kind == Kind::yarn)
    parameters.update({{"beta_slow", scaling.slow_turns},
                       {"beta_fast", scaling.fast_turns},
                       {"truncate", scaling.whole_pairs},
                       {"attention_factor", scaling.lengthening}});
  return {{"rope_theta", config.rope_base}, {"rope_scaling", parameters}};
}

}  // namespace clearhead
