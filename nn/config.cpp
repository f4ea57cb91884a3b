#include "nn/config.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/error.hpp"

namespace clearhead {
namespace {

// Far above any model that fits in memory, and low enough that no product of sizes overflows.
constexpr int64_t largest_size = int64_t{1} << 24;

void require_size(std::string_view name, int64_t size, int64_t largest = largest_size) {
  require(0 < size && size <= largest, "{} must be from 1 to {}, not {}", name, largest, size);
}

void fill_in(int64_t& size, std::string_view name, int64_t fallback) {
  if (size == 0) size = std::max<int64_t>(fallback, 1);
  require_size(name, size);
}

void resolve_latent_attention(GPTConfig& config) {
  require(config.kv_heads == config.heads,
          "mla does not take kv-heads: all its heads already share one latent key");
  require(config.qk_norm_order == QKNormOrder::before_rope,
          "mla does not take after-rope: only a part of each head is rotated");
  require(config.qk_norm == QKNormForm::none || config.qk_norm == QKNormForm::rms,
          "mla takes the qk-norm none or rms: {} is not defined for a key whose rotary part is "
          "shared by the heads",
          name_of(config.qk_norm));
  require(!config.learned_positions && !config.qkv_bias && !config.out_bias,
          "mla takes RoPE and no biases");
  fill_in(config.q_rank, "q-rank", config.width / 2);
  fill_in(config.kv_rank, "kv-rank", config.width / 4);
  fill_in(config.rope_dim, "rope-dim", config.head_size / 2);
  fill_in(config.value_size, "value-size", config.head_size);
  if (config.latent_eps < 0) config.latent_eps = config.eps;
  require(
      !config.gains_from_zero && config.rotary_share == 1 && config.logit_divisor == 0,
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

void resolve_experts(ExpertsConfig& experts, int64_t mlp) {
  require_size("experts", experts.count, ExpertsConfig::most);
  fill_in(experts.size, "an expert's size", mlp / 4);
  require_size("groups of experts", experts.groups, experts.count);
  require(experts.count % experts.groups == 0, "{} experts cannot be divided into {} groups",
          experts.count, experts.groups);
  require_size("chosen groups", experts.chosen_groups, experts.groups);
  require_size("chosen experts", experts.chosen,
               experts.count / experts.groups * experts.chosen_groups);
  require(0 <= experts.shared && experts.shared <= ExpertsConfig::most && experts.dense_layers >= 0,
          "there cannot be {} shared experts, or {} dense layers", experts.shared,
          experts.dense_layers);
}

}  // namespace

GPTConfig GPTConfig::resolved() const {
  GPTConfig config = *this;
  require_size("vocabulary", vocabulary);
  require_size("layers", layers, LayerSet::most_layers);
  require_size("width", width);
  require_size("heads", heads);
  require_size("mlp", mlp);
  require_size("context", context);
  require_size("positions", longest_text());
  require(context <= longest_text(), "the context {} is more than the model's {} positions",
          context, positions);
  require(head_size != 0 || width % heads == 0, "the width {} cannot be divided among {} heads",
          width, heads);
  fill_in(config.head_size, "head-size", width / heads);
  fill_in(config.kv_heads, "kv-heads", heads);
  require(heads % config.kv_heads == 0, "{} heads cannot be shared evenly among {} kv-heads", heads,
          config.kv_heads);
  require(softcap >= 0 && std::isfinite(softcap), "softcap cannot be {}", softcap);
  require(0 <= dropout && dropout < 1, "dropout must be at least 0 and under 1, not {}", dropout);
  require(eps >= 0 && rope_base > 0, "eps cannot be negative, and RoPE's base must be positive");
  require(qk_norm != QKNormForm::l2 || context > 1,
          "the qk-norm l2 starts from log2(context² − context), so it needs a context over 1");
  require(window >= 0, "window cannot be {}", window);
  require(0 <= rotary_share && rotary_share <= 1,
          "the share of channels that RoPE turns cannot be {}", rotary_share);
  require(window_rope_base >= 0 && logit_divisor >= 0 && output_softcap >= 0,
          "a RoPE base, the logits' divisor and the output's cap cannot be negative");
  check_rope_scaling(rope_scaling);
  if (experts.count != 0) resolve_experts(config.experts, mlp);
  require(branches != Branches::one_norm || norm_place != NormPlace::after,
          "the branches cannot share a norm before them when their norms come after");
  if (attention == AttentionKind::mla) {
    resolve_latent_attention(config);
  } else {
    require(q_rank == 0 && kv_rank == 0 && rope_dim == 0,
            "q-rank, kv-rank and rope-dim are sizes of latent attention, so they need mla");
  }
  return config;
}

GPTConfig GPTConfig::of_layer(int64_t layer) const {
  GPTConfig config = *this;
  if (full_layers.contains(layer)) {
    config.window = 0;
  } else if (window_rope_base > 0) {
    config.rope_base = window_rope_base;
    config.rope_scaling = {};
  }
  if (layer < experts.dense_layers) config.experts.count = 0;
  return config;
}

double GPTConfig::residual_deviation() const {
  return weight_deviation / std::sqrt(2 * static_cast<double>(layers));
}

}  // namespace clearhead
