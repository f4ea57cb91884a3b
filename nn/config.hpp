// Everything that decides a GPT's architecture. A GPT translates it into its layers' own options.
#pragma once

#include "block.hpp"

namespace clearhead {

// Some of a model's layers. Unlike a std::bitset, it can be part of a constexpr config.
struct LayerSet {
  static constexpr int64_t most_layers = 1024;

  constexpr bool contains(int64_t layer) const {
    return (words.at(layer / 64) >> layer % 64 & 1) != 0;
  }
  constexpr void insert(int64_t layer) { words.at(layer / 64) |= uint64_t{1} << layer % 64; }

  std::array<uint64_t, most_layers / 64> words = {};
};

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
  int64_t no_rope_every = 0;    // every nth layer has no RoPE; 0 for none, and 1 for all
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
  // The options of one block of a resolved config.
  BlockOptions block(int64_t layer) const;
  // The options of attention in a layer that has no window.
  operator AttentionLayerOptions() const;

  int64_t longest_text() const { return positions > 0 ? positions : context; }

  static constexpr double weight_deviation = usual_deviation;
};

}  // namespace clearhead
