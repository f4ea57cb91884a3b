#include "nn/attention/options.hpp"

#include "nn/sizes.hpp"

namespace clearhead {
namespace {

void resolve_latent_attention(AttentionLayerOptions& layer) {
  require(layer.kv_heads == layer.heads,
          "mla does not take kv-heads: all its heads already share one latent key");
  require(layer.qk_norm_order == QKNormOrder::before_rope,
          "mla does not take after-rope: only a part of each head is rotated");
  require(layer.qk_norm == QKNormForm::none || layer.qk_norm == QKNormForm::rms,
          "mla takes the qk-norm none or rms: {} is not defined for a key whose rotary part is "
          "shared by the heads",
          name_of(layer.qk_norm));
  require(!layer.qkv_bias && !layer.out_bias, "mla takes no biases");
  fill_in(layer.latent.q_rank, "q-rank", layer.width / 2);
  fill_in(layer.latent.kv_rank, "kv-rank", layer.width / 4);
  fill_in(layer.latent.rope_dim, "rope-dim", layer.head_size / 2);
  fill_in(layer.latent.value_size, "value-size", layer.head_size);
  if (layer.latent.eps < 0) layer.latent.eps = layer.eps;
  require(
      !layer.gains_from_zero && layer.rope.share == 1 && layer.logit_divisor == 0,
      "mla has its own norms, rotary channels and scale, so it does not fit this family's block");
}

void check_rope_scaling(const RopeScaling& scaling) {
  if (scaling.kind == RopeScaling::Kind::none) return;
  require(scaling.factor > 0 && scaling.lengthening > 0 && scaling.sharpening > 0,
          "RoPE's scaling needs positive factors");
  require(scaling.kind == RopeScaling::Kind::linear ||
              (scaling.original_positions > 0 && 0 < scaling.slow_turns &&
               scaling.slow_turns <= scaling.fast_turns),
          "RoPE's scaling needs the original positions, and a slow bound that is not above its "
          "fast one");
}

}  // namespace

AttentionLayerOptions AttentionLayerOptions::resolved() const {
  AttentionLayerOptions layer = *this;
  require_size("width", width);
  require_size("heads", heads);
  require(head_size != 0 || width % heads == 0, "the width {} cannot be divided among {} heads",
          width, heads);
  fill_in(layer.head_size, "head-size", width / heads);
  fill_in(layer.kv_heads, "kv-heads", heads);
  require(heads % layer.kv_heads == 0, "{} heads cannot be shared evenly among {} kv-heads", heads,
          layer.kv_heads);
  require(eps >= 0 && rope.base > 0, "eps cannot be negative, and RoPE's base must be positive");
  require(qk_norm != QKNormForm::l2 || context > 1,
          "the qk-norm l2 starts from log2(context² − context), so it needs a context over 1");
  require(0 <= rope.share && rope.share <= 1, "the share of channels that RoPE turns cannot be {}",
          rope.share);
  require(logit_divisor >= 0, "the logits' divisor cannot be negative");
  check_rope_scaling(rope.scaling);
  if (kind == AttentionKind::mla) {
    resolve_latent_attention(layer);
  } else {
    require(latent.q_rank == 0 && latent.kv_rank == 0 && latent.rope_dim == 0,
            "q-rank, kv-rank and rope-dim are sizes of latent attention, so they need mla");
  }
  return layer;
}

}  // namespace clearhead
