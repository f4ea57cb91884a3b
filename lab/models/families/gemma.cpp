// Gemma: Llama with norms that multiply by 1 + w, embeddings scaled by √width, and a GELU gate.
#include "lab/models/families/gemma.hpp"
#include "lab/models/families/rope.hpp"

namespace clearhead {
namespace {

GPTConfig gemma_block(GPTConfig config) { return with_gemma_parts(config); }

GPTConfig read_gemma(const Json& file) {
  GPTConfig config = read_like_gemma(file,
                                     gemma_block({.vocabulary = 256000,
                                                  .layers = 28,
                                                  .width = 3072,
                                                  .heads = 16,
                                                  .kv_heads = 16,
                                                  .head_size = 256,
                                                  .mlp = 24576,
                                                  .positions = 8192}),
                                     "hidden_act");
  // Gemma 1's files say "gelu" and mean its tanh form, and `transformers` reads them so.
  if (file.value("hidden_act", Json()) == "gelu") config.activation = Activation::geglu_tanh;
  read_rope(file, config);
  return config;
}

Json write_gemma(const GPTConfig& config) { return write_like_gemma(config, "hidden_act"); }

}  // namespace

GPTConfig with_gemma_parts(GPTConfig config) {
  config.qk_norm = QKNormForm::none;
  config.gains_from_zero = config.scaled_embeddings = true;
  config.activation = Activation::geglu_tanh;
  return config;
}

GPTConfig read_like_gemma(const Json& file, GPTConfig defaults, const char* activation_key) {
  GPTConfig config = read_sizes(file, defaults);
  config.activation = read_activation(file, activation_key, gelu_names(true), config.activation);
  config.eps = value_or(file, "rms_norm_eps", config.eps);
  read_attention_bias(file, config);
  read_padding_token(file, 0, config);
  return config;
}

Json write_like_gemma(const GPTConfig& config, const char* activation_key) {
  Json file = write_like_llama(config);
  file.erase("hidden_act");
  file.update(
      {{activation_key, activation_name(config.activation)}, {"attention_bias", config.out_bias}});
  return file;
}

Family gemma_family() {
  return {"gemma", "GemmaForCausalLM", read_gemma, write_gemma, names_like_llama(), gemma_block};
}

}  // namespace clearhead
