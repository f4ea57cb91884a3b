#include "lab/models/families/common.hpp"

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

GPTConfig read_like_llama(const Json& file, GPTConfig defaults) {
  require_among(file, "hidden_act", {"silu", "swish"});
  require_among(file, "use_sliding_window", {false});
  for (const Json& kind : value_or(file, "layer_types", Json::array())) {
    require(kind == "full_attention", "layer_types: {} is not supported", excerpt(kind));
  }
  GPTConfig config = defaults;
  for (const auto& [key, size] : llama_sizes) read_size(file, key, config.*size);
  config.tied_embeddings = value_or(file, "tie_word_embeddings", defaults.tied_embeddings);
  config.eps = value_or(file, "rms_norm_eps", defaults.eps);
  config.rope_base = read_rope_base(file);
  return config;
}

Json write_like_llama(const GPTConfig& config) {
  Json file = {{"tie_word_embeddings", config.tied_embeddings},
               {"rms_norm_eps", config.eps},
               {"rope_theta", config.rope_base},
               {"rope_scaling", nullptr},
               {"hidden_act", "silu"}};
  for (const auto& [key, size] : llama_sizes) file[key] = config.*size;
  return file;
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
