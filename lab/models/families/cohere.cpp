// Cohere's Command R: one LayerNorm without a bias feeds attention and the MLP, and RoPE turns
// adjacent channels. Command R+ adds a QK-Norm with gains for each head.
#include "lab/models/families/common.hpp"

namespace clearhead {
namespace {

GPTConfig cohere_block(GPTConfig config) {
  config.qk_norm = QKNormForm::layernorm_per_head;
  config.layer_norm = config.adjacent_pairs = config.tied_embeddings = true;
  config.layer_norm_bias = false;
  config.branches = Branches::one_norm;
  config.eps = 1e-5;
  config.rope_base = 500000;
  return config;
}

GPTConfig read_cohere(const Json& file) {
  GPTConfig config = read_like_llama(file, cohere_block(llama_like(8192)));
  if (!value_or(file, "use_qk_norm", false)) config.qk_norm = QKNormForm::none;
  config.eps = value_or(file, "layer_norm_eps", 1e-5);
  config.output_scale = value_or(file, "logit_scale", 0.0625);
  read_attention_bias(file, config);
  read_padding_token(file, 0, config);
  return config;
}

Json write_cohere(const GPTConfig& config) {
  Json file = write_like_llama(config);
  file.erase("rms_norm_eps");
  file.update({{"use_qk_norm", config.qk_norm != QKNormForm::none},
               {"layer_norm_eps", config.eps},
               {"logit_scale", config.output_scale},
               {"attention_bias", config.out_bias}});
  return file;
}

}  // namespace

Family cohere_family() {
  return {"cohere",     "CohereForCausalLM", read_cohere,
          write_cohere, names_like_llama(),  cohere_block};
}

}  // namespace clearhead
