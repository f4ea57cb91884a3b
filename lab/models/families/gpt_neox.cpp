// GPT-NeoX, and so Pythia: LayerNorm, GELU and biases, attention and the MLP side by side, and RoPE
// on a quarter of each head.
#include "lab/models/families/common.hpp"
#include "lab/models/families/rope.hpp"

namespace clearhead {
namespace {

WeightNames gpt_neox_names() {
  return {
      .prefix = "gpt_neox.",
      .layers = "layers.",
      .names = {{"embedding.table", "embed_in.weight"},
                {"final_norm.gain", "final_layer_norm.weight"},
                {"final_norm.bias", "final_layer_norm.bias"},
                {"attention_norm.gain", "input_layernorm.weight"},
                {"attention_norm.bias", "input_layernorm.bias"},
                {"attention.out", "attention.dense.weight"},
                {"attention.out_bias", "attention.dense.bias"},
                {"mlp_norm.gain", "post_attention_layernorm.weight"},
                {"mlp_norm.bias", "post_attention_layernorm.bias"},
                {"mlp.up", "mlp.dense_h_to_4h.weight"},
                {"mlp.up_bias", "mlp.dense_h_to_4h.bias"},
                {"mlp.down", "mlp.dense_4h_to_h.weight"},
                {"mlp.down_bias", "mlp.dense_4h_to_h.bias"}},
      .output = "embed_out.weight",
      .joined = {
          {"attention.query_key_value.weight", {"attention.q", "attention.k", "attention.v"}, true},
          {"attention.query_key_value.bias",
           {"attention.q_bias", "attention.k_bias", "attention.v_bias"},
           true}}};
}

GPTConfig gpt_neox_block(GPTConfig config) {
  config.qk_norm = QKNormForm::none;
  config.layer_norm = config.qkv_bias = config.out_bias = config.mlp_bias = true;
  config.activation = Activation::gelu;
  config.branches = Branches::side_by_side;
  config.rotary_share = 0.25;
  config.eps = 1e-5;
  return config;
}

GPTConfig read_gpt_neox(const Json& file) {
  GPTConfig config = read_sizes(file, gpt_neox_block(llama_like(2048)));
  config.kv_heads = config.head_size = 0;                          // it has neither setting
  require_among(file, "head_dim", {config.width / config.heads});  // which only RoPE would read
  config.activation = read_activation(file, "hidden_act", gelu_names(false), config.activation);
  config.eps = value_or(file, "layer_norm_eps", config.eps);
  read_attention_bias(file, config);
  if (!value_or(file, "use_parallel_residual", true)) config.branches = Branches::in_turn;

  const Json rope = rope_parameters_of(file);
  config.rope_base =
      value_or(file, "rotary_emb_base", value_or(file, "rope_theta", config.rope_base));
  read_rope_parameters(rope, config);
  config.rotary_share = value_or(
      rope, "partial_rotary_factor",
      value_or(file, "rotary_pct", value_or(file, "partial_rotary_factor", config.rotary_share)));
  return config;
}

Json write_gpt_neox(const GPTConfig& config) {
  Json file = write_sizes(config);
  for (const char* absent : {"num_key_value_heads", "head_dim"}) file.erase(absent);
  file.update(write_rope(config));
  file.update({{"hidden_act", activation_name(config.activation)},
               {"layer_norm_eps", config.eps},
               {"attention_bias", config.out_bias},
               {"use_parallel_residual", config.branches != Branches::in_turn},
               {"rotary_emb_base", config.rope_base},
               {"rotary_pct", config.rotary_share},
               {"partial_rotary_factor", config.rotary_share}});
  return file;
}

}  // namespace

Family gpt_neox_family() {
  return {"gpt_neox",     "GPTNeoXForCausalLM", read_gpt_neox,
          write_gpt_neox, gpt_neox_names(),     gpt_neox_block};
}

}  // namespace clearhead
