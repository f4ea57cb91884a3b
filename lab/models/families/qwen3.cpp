// Qwen3: Llama with RMS QK-Norm in each head, which is our own default.
#include "lab/models/families/qwen.hpp"

namespace clearhead {
namespace {

GPTConfig qwen3_block(GPTConfig config) {
  config.qk_norm = QKNormForm::rms;
  return config;
}

GPTConfig read_qwen3(const Json& file) {
  GPTConfig config = qwen3_block(llama_like(32768));
  config.head_size = 128;
  config = read_like_llama(file, config);
  read_attention_bias(file, config);
  read_qwen_window(file, config);
  return config;
}

Json write_qwen3(const GPTConfig& config) {
  Json file = write_like_llama(config);
  file.update(write_qwen_window(config));
  file["attention_bias"] = config.out_bias;
  return file;
}

}  // namespace

Family qwen3_family() {
  return {"qwen3", "Qwen3ForCausalLM", read_qwen3, write_qwen3, names_like_llama(), qwen3_block};
}

}  // namespace clearhead
