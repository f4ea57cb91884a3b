// Qwen2: Llama with biases on q, k and v.
#include "lab/models/families/qwen.hpp"

namespace clearhead {
namespace {

GPTConfig qwen2_block(GPTConfig config) {
  config.qk_norm = QKNormForm::none;
  config.qkv_bias = true;
  return config;
}

GPTConfig read_qwen2(const Json& file) {
  GPTConfig config = read_like_llama(file, qwen2_block(llama_like(32768)));
  read_qwen_window(file, config);
  return config;
}

Json write_qwen2(const GPTConfig& config) {
  Json file = write_like_llama(config);
  file.update(write_qwen_window(config));
  return file;
}

}  // namespace

Family qwen2_family() {
  return {"qwen2", "Qwen2ForCausalLM", read_qwen2, write_qwen2, names_like_llama(), qwen2_block};
}

}  // namespace clearhead
