// DeepSeek-V3: latent attention, and after the first few layers a mixture of experts.
#include "lab/models/families/common.hpp"
#include "lab/models/families/rope.hpp"

namespace clearhead {
namespace {

double sharpening_of(double factor, double strength) {
  return yarn_lengthening(factor, strength) * yarn_lengthening(factor, strength);
}

ExpertsConfig read_experts(const Json& file) {
  require_among(file, "scoring_func", {"sigmoid"});
  return {.count = read_count(file, "num_local_experts", read_count(file, "n_routed_experts", 256)),
          .chosen = read_count(file, "num_experts_per_tok", 8),
          .groups = read_count(file, "n_group", 8),
          .chosen_groups = read_count(file, "topk_group", 4),
          .size = read_count(file, "moe_intermediate_size", 2048),
          .shared = read_count(file, "n_shared_experts", 1),
          .dense_layers = read_count(file, "first_k_dense_replace", 3),
          .renormalised = value_or(file, "norm_topk_prob", true),
          .scale = value_or(file, "routed_scaling_factor", 2.5)};
}

// With no experts, every layer is one of the first few.
Json write_experts(const GPTConfig& config) {
  const ExpertsConfig experts =
      config.experts.count > 0
          ? config.experts
          : ExpertsConfig{.count = 2, .size = 1, .dense_layers = config.layers};
  return {{"n_routed_experts", experts.count},
          {"num_experts_per_tok", experts.chosen},
          {"n_group", experts.groups},
          {"topk_group", experts.chosen_groups},
          {"moe_intermediate_size", experts.size},
          {"n_shared_experts", experts.shared},
          {"first_k_dense_replace", experts.dense_layers},
          {"norm_topk_prob", experts.renormalised},
          {"routed_scaling_factor", experts.scale}};
}

WeightNames deepseek_v3_names() {
  WeightNames names =
      names_like_llama({{"attention.dq", "self_attn.q_a_proj.weight"},
                        {"attention.q_latent_norm.gain", "self_attn.q_a_layernorm.weight"},
                        {"attention.kv_latent_norm.gain", "self_attn.kv_a_layernorm.weight"},
                        {"mlp.router", "mlp.gate.weight"},
                        {"mlp.choice_bias", "mlp.gate.e_score_correction_bias"}});
  for (const std::string matrix : {"gate", "up", "down"}) {
    names.names["mlp.experts.#." + matrix] = "mlp.experts.#." + matrix + "_proj.weight";
    names.names["mlp.shared." + matrix] = "mlp.shared_experts." + matrix + "_proj.weight";
  }
  names.joined = {{"self_attn.q_proj.weight", {"attention.q", "attention.qr"}, true},
                  {"self_attn.q_b_proj.weight", {"attention.uq", "attention.qr"}, true},
                  {"self_attn.kv_a_proj_with_mqa.weight", {"attention.dkv", "attention.kr"}, false},
                  {"self_attn.kv_b_proj.weight", {"attention.uk", "attention.uv"}, true}};
  names.has_prediction_layers = true;
  return names;
}

GPTConfig deepseek_v3_block(GPTConfig config) {
  config.qk_norm = QKNormForm::none;
  config.attention = AttentionKind::mla;
  config.adjacent_pairs = true;
  config.experts = {.count = 8, .chosen = 2, .groups = 2, .dense_layers = 1, .scale = 2.5};
  return config;
}

GPTConfig read_deepseek_v3(const Json& file) {
  require_among(file, "attention_bias", {false});
  GPTConfig config = read_like_llama(file, deepseek_v3_block(llama_like(4096)));
  config.kv_heads = 0;
  config.head_size = read_count(file, "qk_nope_head_dim", 128);
  config.rope_dim = read_count(file, "qk_rope_head_dim", 64);
  require_among(file, "head_dim", {config.rope_dim});  // or else RoPE would have another size
  config.value_size = read_count(file, "v_head_dim", 128);
  config.kv_rank = read_count(file, "kv_lora_rank", 512);
  require(std::min({config.head_size, config.rope_dim, config.value_size, config.kv_rank}) > 0,
          "the sizes of its heads and its latent must be positive");
  config.direct_queries = file.contains("q_lora_rank") && file["q_lora_rank"].is_null();
  if (!config.direct_queries) read_size(file, "q_lora_rank", config.q_rank = 1536);
  config.latent_eps = 1e-6;  // whatever rms_norm_eps is
  config.adjacent_pairs = value_or(file, "rope_interleave", !file.contains("rope_interleave"));
  if (config.rope_scaling.kind != RopeScaling::Kind::none)
    config.rope_scaling.sharpening = sharpening_of(
        config.rope_scaling.factor, value_or(rope_parameters_of(file), "mscale_all_dim", 0.0));
  config.experts = read_experts(file);
  return config;
}

Json write_deepseek_v3(const GPTConfig& config) {
  Json file = write_like_llama(config);
  file.update(write_experts(config));
  file.update({{"head_dim", config.rope_dim},
               {"qk_nope_head_dim", config.head_size},
               {"qk_rope_head_dim", config.rope_dim},
               {"qk_head_dim", config.head_size + config.rope_dim},
               {"v_head_dim", config.value_size},
               {"kv_lora_rank", config.kv_rank},
               {"q_lora_rank", config.direct_queries ? Json() : Json(config.q_rank)},
               {"rope_interleave", config.adjacent_pairs},
               {"attention_bias", false}});
  if (const RopeScaling& scaling = config.rope_scaling;
      scaling.sharpening != 1 && scaling.factor > 1) {
    // Rounded, so that a strength such as 0.707 is written as it was read.
    const double strength = (std::sqrt(scaling.sharpening) - 1) / (0.1 * std::log(scaling.factor));
    file["rope_scaling"]["mscale_all_dim"] = std::round(strength * 1e9) / 1e9;
  }
  return file;
}

}  // namespace

Family deepseek_v3_family() {
  return {"deepseek_v3",     "DeepseekV3ForCausalLM", read_deepseek_v3,
          write_deepseek_v3, deepseek_v3_names(),     deepseek_v3_block};
}

}  // namespace clearhead
