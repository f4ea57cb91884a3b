// OLMo 2: a norm after each branch and none before, and one QK-Norm over all the heads together.
#include "lab/models/families/common.hpp"

namespace clearhead {
namespace {

GPTConfig olmo2_block(GPTConfig config) {
  config.qk_norm = QKNormForm::rms_full;
  config.norm_place = NormPlace::after;
  config.eps = 1e-5;
  return config;
}

GPTConfig read_olmo2(const Json& file) {
  GPTConfig config = read_like_llama(file, olmo2_block(llama_like(2048)));
  read_attention_bias(file, config);
  read_padding_token(file, 1, config);
  return config;
}

Json write_olmo2(const GPTConfig& config) {
  Json file = write_like_llama(config);
  file["attention_bias"] = config.out_bias;
  return file;
}

}  // namespace

Family olmo2_family() {
  return {"olmo2",
          "Olmo2ForCausalLM",
          read_olmo2,
          write_olmo2,
          names_like_llama({{"mlp_norm.gain", "mlp_norm.gain"},
                            {"after_attention_norm.gain", "post_attention_layernorm.weight"},
                            {"after_mlp_norm.gain", "post_feedforward_layernorm.weight"}}),
          olmo2_block};
}

}  // namespace clearhead
