// Qwen2: Llama with biases on q, k and v.
#include "lab/models/families/common.hpp"

namespace clearhead {
namespace {

GPTConfig read_qwen2(const Json& file) {
  GPTConfig config = read_like_llama(file, llama_like(32768));
  config.qkv_bias = true;
  return config;
}

Json write_qwen2(const GPTConfig& config) { return write_like_llama(config); }

}  // namespace

Family qwen2_family() {
  return {"qwen2", "Qwen2ForCausalLM", read_qwen2, write_qwen2, names_like_llama()};
}

}  // namespace clearhead
