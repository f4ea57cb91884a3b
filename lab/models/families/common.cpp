#include "lab/models/families/common.hpp"

#include "lab/models/families/rope.hpp"

namespace clearhead {
namespace {

constexpr std::pair<const char*, int64_t GPTConfig::*> llama_sizes[] = {
    {"vocab_size", &GPTConfig::vocabulary},
    {"num_hidden_layers", &GPTConfig::layers},
    {"hidden_size", &GPTConfig::width},
    {"num_attention_heads", &GPTConfig::heads},
    {"num_key_value_heads", &GPTConfig::kv_heads},
    {"head_dim", &GPTConfig::head_size},
    {"intermediate_size", &GPTConfig::mlp},
    {"max_position_embeddings", &GPTConfig::positions}};

}  // namespace

void read_size(const Json& file, const std::string& key, int64_t& size) {
  if (!has_entry(file, key)) return require(size != size_needed, "it has no {}", key);
  require(file[key].is_number_integer() && file[key] > 0 && file[key] <= 1 << 24,
          "{} must be a whole number from 1 to {}, not {}", key, 1 << 24, excerpt(file[key]));
  size = file[key];
}

GPTConfig llama_like(int64_t positions) {
  return {.vocabulary = size_needed,
          .layers = size_needed,
          .width = size_needed,
          .heads = size_needed,
          .mlp = size_needed,
          .qk_norm = QKNormForm::none,
          .positions = positions,
          .tied_embeddings = false};
}

int64_t read_count(const Json& file, const std::string& key, int64_t fallback) {
  if (has_entry(file, key) && file[key] == 0) return 0;
  int64_t count = 0;
  read_size(file, key, count);
  return has_entry(file, key) ? count : fallback;
}

double read_optional(const Json& file, const std::string& key, double fallback) {
  return value_or(file, key, file.contains(key) ? 0 : fallback);
}

Activation read_activation(const Json& file, const std::string& key,
                           const std::map<std::string, Activation>& names, Activation fallback) {
  if (!has_entry(file, key)) return fallback;
  require(file[key].is_string() && names.contains(file[key]), "{}: {} is not supported", key,
          excerpt(file[key]));
  return names.at(file[key]);
}

std::map<std::string, Activation> gelu_names(bool gated) {
  const Activation exact = gated ? Activation::geglu : Activation::gelu;
  const Activation rough = gated ? Activation::geglu_tanh : Activation::gelu_tanh;
  return {{"gelu", exact},
          {"gelu_python", exact},
          {"gelu_new", rough},
          {"gelu_fast", rough},
          {"gelu_pytorch_tanh", rough}};
}

const char* activation_name(Activation activation) {
  if (activation == Activation::swiglu) return "silu";
  return activation == Activation::gelu || activation == Activation::geglu ? "gelu"
                                                                           : "gelu_pytorch_tanh";
}

GPTConfig read_sizes(const Json& file, GPTConfig defaults) {
  GPTConfig config = defaults;
  if (file.contains("num_key_value_heads")) config.kv_heads = 0;  // null is as many as the heads
  for (const auto& [key, size] : llama_sizes) read_size(file, key, config.*size);
  require(config.layers <= LayerSet::most_layers, "layers must be from 1 to {}, not {}",
          LayerSet::most_layers, config.layers);
  config.tied_embeddings = value_or(file, "tie_word_embeddings", defaults.tied_embeddings);
  return config;
}

Json write_sizes(const GPTConfig& config) {
  Json file = {{"tie_word_embeddings", config.tied_embeddings}};
  for (const auto& [key, size] : llama_sizes) file[key] = config.*size;
  return file;
}

GPTConfig read_like_llama(const Json& file, GPTConfig defaults) {
  require_among(file, "hidden_act", {"silu", "swish"});
  GPTConfig config = read_sizes(file, defaults);
  config.eps = value_or(file, "rms_norm_eps", defaults.eps);
  read_rope(file, config);
  read_padding_token(file, -1, config);
  return config;
}

Json write_like_llama(const GPTConfig& config) {
  Json file = write_sizes(config);
  file.update(write_rope(config));
  file.update({{"rms_norm_eps", config.eps}, {"hidden_act", "silu"}});
  return file;
}

void read_attention_bias(const Json& file, GPTConfig& config) {
  config.qkv_bias = config.out_bias = value_or(file, "attention_bias", config.out_bias);
}

void read_padding_token(const Json& file, int64_t fallback, GPTConfig& config) {
  config.padding_token =
      value_or<int64_t>(file, "pad_token_id", file.contains("pad_token_id") ? -1 : fallback);
}

void read_window(const Json& file, int64_t fallback, GPTConfig& config) {
  config.window =
      read_count(file, "sliding_window", file.contains("sliding_window") ? 0 : fallback);
  if (!has_entry(file, "layer_types")) return;
  const Json& kinds = file["layer_types"];
  for (const Json& kind : kinds)
    require(kind == "full_attention" || kind == "sliding_attention",
            "layer_types: {} is not supported", excerpt(kind));
  require(kinds.is_array() && std::ssize(kinds) == config.layers,
          "layer_types: {} is not a list of {} layers", excerpt(kinds), config.layers);
  config.full_layers = {};
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    if (kinds[layer] == "full_attention") config.full_layers.insert(layer);
  }
}

Json write_window(const GPTConfig& config) {
  Json kinds = Json::array();
  for (int64_t layer = 0; layer < config.layers; ++layer)
    kinds.push_back(config.block(layer).window > 0 ? "sliding_attention" : "full_attention");
  // Some types make a mask from the window even if no layer uses it.
  return {{"sliding_window", config.window > 0 ? config.window : config.longest_text()},
          {"layer_types", kinds}};
}

LayerSet every_nth_layer(int64_t n) {
  require(n > 0, "sliding_window_pattern must be positive");
  LayerSet layers;
  for (int64_t layer = n - 1; layer < LayerSet::most_layers; layer += n) layers.insert(layer);
  return layers;
}

WeightNames names_like_llama(std::map<std::string, std::string> own) {
  own.insert({
      {"embedding.table", "embed_tokens.weight"},
      {"final_norm.gain", "norm.weight"},
      {"attention_norm.gain", "input_layernorm.weight"},
      {"attention.q", "self_attn.q_proj.weight"},
      {"attention.k", "self_attn.k_proj.weight"},
      {"attention.v", "self_attn.v_proj.weight"},
      {"attention.out", "self_attn.o_proj.weight"},
      {"attention.q_bias", "self_attn.q_proj.bias"},
      {"attention.k_bias", "self_attn.k_proj.bias"},
      {"attention.v_bias", "self_attn.v_proj.bias"},
      {"attention.out_bias", "self_attn.o_proj.bias"},
      {"attention.qk_norm.q_gain", "self_attn.q_norm.weight"},
      {"attention.qk_norm.k_gain", "self_attn.k_norm.weight"},
      {"mlp_norm.gain", "post_attention_layernorm.weight"},
      {"mlp.gate", "mlp.gate_proj.weight"},
      {"mlp.up", "mlp.up_proj.weight"},
      {"mlp.down", "mlp.down_proj.weight"},
      {"mlp.gate_bias", "mlp.gate_proj.bias"},
      {"mlp.up_bias", "mlp.up_proj.bias"},
      {"mlp.down_bias", "mlp.down_proj.bias"},
  });
  return {"model.", "layers.", own};
}

}  // namespace clearhead
