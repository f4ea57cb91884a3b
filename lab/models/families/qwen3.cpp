// Qwen3: Llama with RMS QK-Norm in each head, which is our own default.
#include "lab/models/families/common.hpp"

namespace clearhead {
namespace {

GPTConfig read_qwen3(const Json& file) {
  GPTConfig config = llama_like(32768);
  config.head_size = 128;
  config = read_like_llama(file, config);
  config.qk_norm = QKNormForm::rms;
  config.qkv_bias = config.out_bias = value_or(file, "attention_bias", false);
  return config;
}

Json write_qwen3(const GPTConfig& config) {
  Json file = write_like_llama(config);
  file["attention_bias"] = config.out_bias;
  return file;
}

}  // namespace

Family qwen3_family() {
  return {"qwen3", "Qwen3ForCausalLM", read_qwen3, write_qwen3, names_like_llama()};
}

}  // namespace clearhead
