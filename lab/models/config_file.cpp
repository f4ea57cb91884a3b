#include "lab/models/config_file.hpp"

#include "lab/records/architecture.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead {
namespace {

const std::map<std::string, std::string> model_classes = {{"gpt2", "GPT2LMHeadModel"},
                                                          {"llama", "LlamaForCausalLM"},
                                                          {"qwen2", "Qwen2ForCausalLM"},
                                                          {"qwen3", "Qwen3ForCausalLM"}};

struct SizeKey {
  int64_t GPTConfig::*size;
  const char *usual, *in_gpt2;  // null where it has none
};

constexpr SizeKey size_keys[] = {
    {&GPTConfig::vocabulary, "vocab_size", "vocab_size"},
    {&GPTConfig::layers, "num_hidden_layers", "n_layer"},
    {&GPTConfig::width, "hidden_size", "n_embd"},
    {&GPTConfig::heads, "num_attention_heads", "n_head"},
    {&GPTConfig::kv_heads, "num_key_value_heads", nullptr},
    {&GPTConfig::head_size, "head_dim", nullptr},
    {&GPTConfig::mlp, "intermediate_size", "n_inner"},
    {&GPTConfig::positions, "max_position_embeddings", "n_positions"},
};

// A size that the file leaves out stays as it is.
void read_sizes(const Json& file, bool is_gpt2, GPTConfig& config) {
  for (const auto& [size, usual, in_gpt2] : size_keys) {
    const char* key = is_gpt2 ? in_gpt2 : usual;
    if (key == nullptr || (!has_entry(file, key) && config.*size >= 0)) continue;
    require(has_entry(file, key), "it has no {}", key);
    require(file[key].is_number_unsigned() && file[key] > 0 && file[key] <= 1 << 24,
            "{} must be a whole number from 1 to {}, not {}", key, 1 << 24, excerpt(file[key]));
    config.*size = file[key];
  }
  config.context = config.positions;
}

GPTConfig read_gpt2(const Json& file) {
  require_among(file, "scale_attn_weights", {true});
  require_among(file, "scale_attn_by_inverse_layer_idx", {false});
  require_among(file, "add_cross_attention", {false});
  require_among(file, "activation_function",
                {"gelu_new", "gelu_pytorch_tanh", "gelu_fast", "gelu"});
  GPTConfig config = {.vocabulary = 50257,
                      .layers = 12,
                      .width = 768,
                      .heads = 12,
                      .mlp = 0,
                      .qk_norm = QKNormForm::none,
                      .positions = 1024};
  read_sizes(file, true, config);
  if (config.mlp == 0) config.mlp = 4 * config.width;
  config.learned_positions = config.layer_norm = config.qkv_bias = config.out_bias =
      config.mlp_bias = true;
  config.activation = value_or(file, "activation_function", Json()) == "gelu"
                          ? Activation::gelu
                          : Activation::gelu_tanh;
  config.tied_embeddings = value_or(file, "tie_word_embeddings", true);
  config.eps = value_or(file, "layer_norm_epsilon", 1e-5);
  return config;
}

// `transformers` 4 writes rope_theta and rope_scaling, and 5 writes rope_parameters.
double read_rope_base(const Json& file) {
  require_among(file, "partial_rotary_factor", {1});
  require_among(file, "rope_interleaved", {false});
  double base = value_or(file, "rope_theta", 10000.0);
  for (const char* key : {"rope_scaling", "rope_parameters"}) {
    if (!has_entry(file, key)) continue;
    reading(key, [&] {
      for (const char* type : {"rope_type", "type"}) require_among(file[key], type, {"default"});
      require_among(file[key], "partial_rotary_factor", {1});
      base = value_or(file[key], "rope_theta", base);
    });
  }
  return base;
}

GPTConfig read_llama_or_qwen(const Json& file, const std::string& type) {
  require_among(file, "hidden_act", {"silu", "swish"});
  require_among(file, "use_sliding_window", {false});
  for (const Json& kind : value_or(file, "layer_types", Json::array())) {
    require(kind == "full_attention", "layer_types: {} is not supported", excerpt(kind));
  }
  constexpr int64_t needed = -1;
  GPTConfig config = {.vocabulary = needed,
                      .layers = needed,
                      .width = needed,
                      .heads = needed,
                      .head_size = type == "qwen3" ? 128 : 0,
                      .mlp = needed,
                      .qk_norm = type == "qwen3" ? QKNormForm::rms : QKNormForm::none,
                      .positions = type == "llama" ? 2048 : 32768};
  read_sizes(file, false, config);
  config.out_bias = type != "qwen2" && value_or(file, "attention_bias", false);
  config.qkv_bias = type == "qwen2" || config.out_bias;
  config.mlp_bias = type == "llama" && value_or(file, "mlp_bias", false);
  config.tied_embeddings = value_or(file, "tie_word_embeddings", false);
  config.eps = value_or(file, "rms_norm_eps", 1e-6);
  config.rope_base = read_rope_base(file);
  return config;
}

// The type that has the model's parts, whatever its attention does.
std::string nearest_type(const GPTConfig& config) {
  if (config.learned_positions) return "gpt2";
  if (config.qkv_bias && !config.out_bias) return "qwen2";
  return config.qk_norm == QKNormForm::rms && !config.mlp_bias ? "qwen3" : "llama";
}

bool attends_as_its_type(const ModelDescription& model, const std::string& type) {
  const GPTConfig& config = model.config;
  if (!model.variants.empty() || config.softcap > 0 || config.attention != AttentionKind::mha)
    return false;
  if (type == "qwen3") return config.qk_norm_order == QKNormOrder::before_rope;
  return config.qk_norm == QKNormForm::none;
}

Json describe_parts(const GPTConfig& config, const std::string& type) {
  Json file = {{"model_type", type},
               {"architectures", {model_classes.at(type)}},
               {"tie_word_embeddings", config.tied_embeddings},
               {"torch_dtype", "float32"}};
  for (const auto& [size, usual, in_gpt2] : size_keys) {
    const char* key = type == "gpt2" ? in_gpt2 : usual;
    if (key != nullptr)
      file[key] = size == &GPTConfig::positions ? config.longest_text() : config.*size;
  }
  if (type == "gpt2") {
    file.update(
        {{"layer_norm_epsilon", config.eps},
         {"activation_function", config.activation == Activation::gelu ? "gelu" : "gelu_new"}});
  } else {
    file.update({{"rms_norm_eps", config.eps},
                 {"rope_theta", config.rope_base},
                 {"rope_scaling", nullptr},
                 {"hidden_act", "silu"},
                 {"use_sliding_window", false},
                 {"attention_bias", config.out_bias},
                 {"mlp_bias", config.mlp_bias}});
  }
  return file;
}

Settings own_settings(ModelDescription& model) {
  Settings table = architecture_flags(model.config);
  append(table, variant_settings(model.variants, model.flags));
  return table;
}

}  // namespace

Json describe_model(ModelDescription model, const Json& inherited) {
  Json file =
      inherited.is_null() ? Json{{"bos_token_id", nullptr}, {"eos_token_id", nullptr}} : inherited;
  for (const char* outdated :
       {"dtype", "rope_parameters", "transformers_version", "clearhead", "nearest_model_type"})
    file.erase(outdated);
  const std::string type = nearest_type(model.config);
  file.update(describe_parts(model.config, type));
  if (attends_as_its_type(model, type)) return file;
  file.erase("architectures");
  file.update({{"model_type", "clearhead"},
               {"nearest_model_type", type},
               {"clearhead", settings_to_json(own_settings(model))}});
  return file;
}

ModelDescription read_description(const Json& config, const Variants& available) {
  require(has_entry(config, "model_type"), "it has no model_type");
  const bool is_ours = config["model_type"] == "clearhead";
  const auto type =
      value_or<std::string>(config, is_ours ? "nearest_model_type" : "model_type", "llama");
  require(model_classes.contains(type),
          "the model_type {} is not supported; gpt2, llama, qwen2 and qwen3 are", excerpt(type));
  require_among(config, "quantization_config", {});

  ModelDescription model = {
      type == "gpt2" ? read_gpt2(config) : read_llama_or_qwen(config, type), available, {}};
  if (is_ours) {
    for (const std::string& flag :
         settings_from_json(own_settings(model), config.at("clearhead"))) {
      refuse(
          "the model was trained with {}, which this program lacks; build that variant in with "
          "./run --with FILE.cpp",
          flag);
    }
  }
  model.config = model.config.resolved();
  return model;
}

}  // namespace clearhead
