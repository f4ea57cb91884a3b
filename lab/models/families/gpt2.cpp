// GPT-2: learned positions, LayerNorm, GELU, and a bias on everything.
#include "lab/models/families/common.hpp"

namespace clearhead {
namespace {

// Where a file also has the usual name for a size, `transformers` takes that one.
struct GPT2Size {
  const char *key, *alias;
  int64_t GPTConfig::*size;
};

constexpr GPT2Size gpt2_sizes[] = {
    {"vocab_size", "vocab_size", &GPTConfig::vocabulary},
    {"n_layer", "num_hidden_layers", &GPTConfig::layers},
    {"n_embd", "hidden_size", &GPTConfig::width},
    {"n_head", "num_attention_heads", &GPTConfig::heads},
    {"n_inner", "n_inner", &GPTConfig::mlp},
    {"n_positions", "max_position_embeddings", &GPTConfig::positions}};

WeightNames gpt2_names() {
  return {.prefix = "transformer.",
          .layers = "h.",
          .names =
              {
                  {"embedding.table", "wte.weight"},
                  {"positions", "wpe.weight"},
                  {"final_norm.gain", "ln_f.weight"},
                  {"final_norm.bias", "ln_f.bias"},
                  {"attention_norm.gain", "ln_1.weight"},
                  {"attention_norm.bias", "ln_1.bias"},
                  {"attention.q_k_v", "attn.c_attn.weight"},
                  {"attention.q_bias_k_bias_v_bias", "attn.c_attn.bias"},
                  {"attention.out", "attn.c_proj.weight"},
                  {"attention.out_bias", "attn.c_proj.bias"},
                  {"mlp_norm.gain", "ln_2.weight"},
                  {"mlp_norm.bias", "ln_2.bias"},
                  {"mlp.up", "mlp.c_fc.weight"},
                  {"mlp.up_bias", "mlp.c_fc.bias"},
                  {"mlp.down", "mlp.c_proj.weight"},
                  {"mlp.down_bias", "mlp.c_proj.bias"},
              },
          .transposes = true};
}

GPTConfig gpt2_block(GPTConfig config) {
  config.qk_norm = QKNormForm::none;
  config.learned_positions = config.layer_norm = config.qkv_bias = config.out_bias =
      config.mlp_bias = true;
  config.activation = Activation::gelu_tanh;
  config.eps = 1e-5;
  return config;
}

GPTConfig read_gpt2(const Json& file) {
  GPTConfig config = gpt2_block(
      {.vocabulary = 50257, .layers = 12, .width = 768, .heads = 12, .mlp = 0, .positions = 1024});
  for (const auto& [key, alias, size] : gpt2_sizes) {
    read_size(file, key, config.*size);
    read_size(file, alias, config.*size);
  }
  if (config.mlp == 0) config.mlp = 4 * config.width;
  if (!value_or(file, "scale_attn_weights", true)) config.logit_divisor = 1;
  if (config.layers > 1) require_among(file, "scale_attn_by_inverse_layer_idx", {false});
  require_among(file, "add_cross_attention", {false});
  config.activation =
      read_activation(file, "activation_function", gelu_names(false), config.activation);
  config.tied_embeddings = value_or(file, "tie_word_embeddings", true);
  config.eps = value_or(file, "layer_norm_epsilon", config.eps);
  return config;
}

Json write_gpt2(const GPTConfig& config) {
  Json file = {
      {"tie_word_embeddings", config.tied_embeddings},
      {"layer_norm_epsilon", config.eps},
      {"scale_attn_weights", config.logit_divisor != 1},
      {"activation_function", config.activation == Activation::gelu ? "gelu" : "gelu_new"}};
  for (const auto& [key, alias, size] : gpt2_sizes) file[key] = config.*size;
  return file;
}

}  // namespace

Family gpt2_family() {
  return {"gpt2", "GPT2LMHeadModel", read_gpt2, write_gpt2, gpt2_names(), gpt2_block};
}

}  // namespace clearhead
