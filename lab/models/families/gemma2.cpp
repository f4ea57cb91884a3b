// Gemma 2: Gemma with a norm after each branch too, a window in every other layer, and soft-caps
// where Gemma 3 has QK-Norm.
#include "lab/models/families/gemma.hpp"
#include "lab/models/families/rope.hpp"

namespace clearhead {
namespace {

GPTConfig gemma2_block(GPTConfig config) {
  config = with_gemma_parts(config);
  config.norm_place = NormPlace::both;
  config.window = half_the_context;
  config.full_layers = every_nth_layer(2);
  config.softcap = 50;
  config.output_softcap = 30;
  return config;
}

GPTConfig read_gemma2(const Json& file) {
  GPTConfig config = read_like_gemma2(file, with_gemma2_sizes(gemma2_block({}), 256000, 8192));
  config.softcap = read_optional(file, "attn_logit_softcapping", config.softcap);
  read_rope(file, config);
  return config;
}

Json write_gemma2(const GPTConfig& config) {
  Json file = write_like_gemma2(config);
  file["attn_logit_softcapping"] = config.softcap > 0 ? Json(config.softcap) : Json();
  return file;
}

}  // namespace

GPTConfig with_gemma2_sizes(GPTConfig config, int64_t vocabulary, int64_t positions) {
  config.vocabulary = vocabulary;
  config.layers = 26;
  config.width = 2304;
  config.heads = 8;
  config.kv_heads = 4;
  config.head_size = 256;
  config.mlp = 9216;
  config.positions = positions;
  return config;
}

GPTConfig read_like_gemma2(const Json& file, GPTConfig defaults) {
  GPTConfig config = read_like_gemma(file, defaults, "hidden_activation");
  read_window(file, 4096, config);
  config.logit_divisor = value_or(file, "query_pre_attn_scalar", 256.0);
  require(config.logit_divisor > 0, "query_pre_attn_scalar must be positive");
  config.output_softcap = read_optional(file, "final_logit_softcapping", config.output_softcap);
  return config;
}

Json write_like_gemma2(const GPTConfig& config) {
  Json file = write_like_gemma(config, "hidden_activation");
  file.update(write_window(config));
  const double divisor = config.logit_divisor;
  const bool is_whole = divisor == std::floor(divisor) && divisor < 1e15;
  file["query_pre_attn_scalar"] = divisor == 0 ? Json(config.head_size)
                                  : is_whole   ? Json(static_cast<int64_t>(divisor))
                                               : Json(divisor);
  file["final_logit_softcapping"] =
      config.output_softcap > 0 ? Json(config.output_softcap) : Json();
  return file;
}

// In Llama, post_attention_layernorm is the one before the MLP.
WeightNames names_like_gemma2() {
  return names_like_llama({{"after_attention_norm.gain", "post_attention_layernorm.weight"},
                           {"mlp_norm.gain", "pre_feedforward_layernorm.weight"},
                           {"after_mlp_norm.gain", "post_feedforward_layernorm.weight"}});
}

Family gemma2_family() {
  return {"gemma2",     "Gemma2ForCausalLM", read_gemma2,
          write_gemma2, names_like_gemma2(), gemma2_block};
}

}  // namespace clearhead
