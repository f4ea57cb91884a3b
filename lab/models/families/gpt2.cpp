// GPT-2: learned positions, LayerNorm, GELU, and a bias on everything.
#include "lab/models/families/common.hpp"

namespace clearhead {
namespace {

constexpr std::pair<const char*, int64_t GPTConfig::*> gpt2_sizes[] = {
    {"vocab_size", &GPTConfig::vocabulary}, {"n_layer", &GPTConfig::layers},
    {"n_embd", &GPTConfig::width},          {"n_head", &GPTConfig::heads},
    {"n_inner", &GPTConfig::mlp},           {"n_positions", &GPTConfig::positions}};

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
  for (const auto& [key, size] : gpt2_sizes) read_size(file, key, config.*size);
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

Json write_gpt2(const GPTConfig& config) {
  Json file = {
      {"tie_word_embeddings", config.tied_embeddings},
      {"layer_norm_epsilon", config.eps},
      {"activation_function", config.activation == Activation::gelu ? "gelu" : "gelu_new"}};
  for (const auto& [key, size] : gpt2_sizes) file[key] = config.*size;
  return file;
}

}  // namespace

Family gpt2_family() { return {"gpt2", "GPT2LMHeadModel", read_gpt2, write_gpt2, gpt2_names()}; }

}  // namespace clearhead
