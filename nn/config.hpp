// Everything that decides a GPT's architecture.
#pragma once

#include <array>
#include <string_view>

#include "../tensor/dtype.hpp"
#include "config_parts.hpp"

namespace clearhead {

// docs/attention.md has the formula and the source of each.
enum class QKNormForm : std::uint8_t {
  none,
  rms,
  rms_fixed,
  rms_full,
  layernorm,
  layernorm_per_head,
  cosine,
  l2
};
enum class QKNormOrder : std::uint8_t { before_rope, after_rope };
enum class AttentionKind : std::uint8_t { mha, mla };
enum class Activation : std::uint8_t { swiglu, gelu, gelu_tanh, geglu, geglu_tanh };
// Where a block's two branches, attention and the MLP, have their norms.
enum class NormPlace : std::uint8_t { before, after, both };
// What the MLP reads: the stream after attention, the stream before it, or attention's own input.
enum class Branches : std::uint8_t { in_turn, side_by_side, one_norm };

// Their names in flags and files, in the same order.
inline constexpr std::array qk_norm_names = {
    "none", "rms", "rms-fixed", "rms-full", "layernorm", "layernorm-per-head", "cosine", "l2"};
inline constexpr std::array qk_norm_order_names = {"before-rope", "after-rope"};
inline constexpr std::array attention_names = {"mha", "mla"};
inline constexpr std::array activation_names = {"swiglu", "gelu", "gelu-tanh", "geglu",
                                                "geglu-tanh"};
inline constexpr std::array norm_place_names = {"pre", "post", "both"};
inline constexpr std::array branches_names = {"in-turn", "side-by-side", "one-norm"};

inline const char* name_of(QKNormForm form) { return qk_norm_names[static_cast<size_t>(form)]; }

// The defaults are the `tiny` preset. A size of 0 is worked out from the others.
struct GPTConfig {
  int64_t vocabulary = 256;
  int64_t layers = 4;
  int64_t width = 128;
  int64_t heads = 4;
  int64_t kv_heads = 0;   // heads
  int64_t head_size = 0;  // width / heads
  int64_t mlp = 352;
  int64_t context = 64;

  QKNormForm qk_norm = QKNormForm::rms;
  QKNormOrder qk_norm_order = QKNormOrder::before_rope;
  double softcap = 0;  // 0 for none

  AttentionKind attention = AttentionKind::mha;
  int64_t q_rank = 0;    // width / 2; these three are for latent attention alone
  int64_t kv_rank = 0;   // width / 4
  int64_t rope_dim = 0;  // head_size / 2

  // Where other people's models differ from ours. GPT-2 differs in all but the last.
  int64_t positions = 0;  // the longest text that it reads, if more than the context it trains on
  bool learned_positions = false;  // a table of vectors to add, in place of RoPE
  bool layer_norm = false;         // with a bias, in place of RMSNorm
  Activation activation = Activation::swiglu;
  bool qkv_bias = false, out_bias = false, mlp_bias = false;
  bool tied_embeddings = true;

  double dropout = 0;
  double eps = 1e-6;
  double rope_base = 10000;

  NormPlace norm_place = NormPlace::before;
  Branches branches = Branches::in_turn;
  int64_t window = 0;           // how many tokens a query sees, with its own; 0 for all
  LayerSet full_layers = {};    // which have no window
  double window_rope_base = 0;  // if set, the other layers' base, which is then not scaled
  RopeScaling rope_scaling = {};
  double rotary_share = 1;      // of a head's channels, from the first
  bool adjacent_pairs = false;  // RoPE pairs channels 2i and 2i + 1, and not i and i + d/2
  double logit_divisor = 0;     // the d of 1 / √d: head_size

  bool layer_norm_bias = true;
  bool gains_from_zero = false;    // a norm multiplies by 1 + w
  bool scaled_embeddings = false;  // by √width
  double output_scale = 1, output_softcap = 0;
  int64_t padding_token = -1;  // whose lookups pass no gradient

  int64_t value_size = 0;       // head_size; these three are for latent attention alone
  bool direct_queries = false;  // which skip the latent of q_rank
  double latent_eps = -1;       // eps
  ExpertsConfig experts = {};

  // With every size filled in. Refuses a combination that has no meaning, and says why.
  GPTConfig resolved() const;
  // What one block is built from: the same, with whatever varies between the layers settled.
  GPTConfig of_layer(int64_t layer) const;

  int64_t longest_text() const { return positions > 0 ? positions : context; }
  // The channels of a head that RoPE turns.
  int64_t rotary_size() const {
    if (attention == AttentionKind::mla) return rope_dim;
    return static_cast<int64_t>(static_cast<double>(head_size) * rotary_share);
  }

  // Weights start N(0, 0.02²). The 2 · layers branches that add to the residual stream start
  // smaller, so that their sum has the size of one.
  static constexpr double weight_deviation = 0.02;
  double residual_deviation() const;
};

}  // namespace clearhead
