// Gemma 3: Gemma 2 with QK-Norm in place of the soft-caps. Five layers in six have a window, and a
// RoPE base of their own.
#include "lab/models/families/gemma.hpp"
#include "lab/models/families/rope.hpp"

namespace clearhead {
namespace {

GPTConfig gemma3_text_block(GPTConfig config) {
  config = with_gemma_parts(config);
  config.qk_norm = QKNormForm::rms;
  config.norm_place = NormPlace::both;
  config.window = half_the_context;
  config.full_layers = every_nth_layer(6);
  config.rope_base = 1e6;
  config.window_rope_base = 1e4;
  return config;
}

GPTConfig read_gemma3_text(const Json& file) {
  GPTConfig config = with_gemma2_sizes(gemma3_text_block({}), 262208, 131072);
  config.full_layers = every_nth_layer(read_count(file, "sliding_window_pattern", 6));
  config = read_like_gemma2(file, config);

  const Json by_kind = value_or(file, "rope_parameters", Json::object());
  GPTConfig windowed = config;
  windowed.rope_base = value_or(file, "rope_local_base_freq", config.window_rope_base);
  read_rope_parameters(value_or(by_kind, "sliding_attention", Json::object()), windowed);
  require(windowed.rope_scaling.kind == RopeScaling::Kind::none && windowed.rope_base > 0,
          "RoPE in the layers with a window needs a positive base, and no scaling");
  config.window_rope_base = windowed.rope_base;
  Json of_full_layers = value_or(by_kind, "full_attention", Json::object());
  of_full_layers.update(value_or(file, "rope_scaling", Json::object()));
  config.rope_base = value_or(file, "rope_theta", config.rope_base);
  read_rope_parameters(of_full_layers, config);
  return config;
}

Json write_gemma3_text(const GPTConfig& config) {
  Json file = write_like_gemma2(config);
  file["rope_local_base_freq"] =
      config.window_rope_base > 0 ? config.window_rope_base : config.rope_base;
  return file;
}

}  // namespace

Family gemma3_text_family() {
  return {"gemma3_text",     "Gemma3ForCausalLM", read_gemma3_text,
          write_gemma3_text, names_like_gemma2(), gemma3_text_block};
}

}  // namespace clearhead
