// Mistral: Llama with a sliding window in every layer.
#include "lab/models/families/common.hpp"

namespace clearhead {
namespace {

GPTConfig mistral_block(GPTConfig config) {
  config.qk_norm = QKNormForm::none;
  config.window = half_the_context;
  return config;
}

GPTConfig read_mistral(const Json& file) {
  GPTConfig config = llama_like(131072);
  config.kv_heads = 8;
  config = read_like_llama(file, config);
  read_window(file, 4096, config);
  return config;
}

Json write_mistral(const GPTConfig& config) {
  Json file = write_like_llama(config);
  file["sliding_window"] = config.window > 0 ? Json(config.window) : Json();
  return file;
}

}  // namespace

Family mistral_family() {
  return {"mistral",     "MistralForCausalLM", read_mistral,
          write_mistral, names_like_llama(),   mistral_block};
}

}  // namespace clearhead
