// Llama: RMSNorm before each branch, RoPE, SwiGLU and grouped queries. No QK-Norm.
#include "lab/models/families/common.hpp"

namespace clearhead {
namespace {

GPTConfig llama_block(GPTConfig config) {
  config.qk_norm = QKNormForm::none;
  return config;
}

GPTConfig read_llama(const Json& file) {
  GPTConfig config = read_like_llama(file, llama_like(2048));
  read_attention_bias(file, config);
  config.mlp_bias = value_or(file, "mlp_bias", false);
  return config;
}

Json write_llama(const GPTConfig& config) {
  Json file = write_like_llama(config);
  file.update({{"attention_bias", config.out_bias}, {"mlp_bias", config.mlp_bias}});
  return file;
}

}  // namespace

Family llama_family() {
  return {"llama", "LlamaForCausalLM", read_llama, write_llama, names_like_llama(), llama_block};
}

}  // namespace clearhead
