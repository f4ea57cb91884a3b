// Everything that decides the weights and the arithmetic of one attention layer.
#pragma once

#include <array>

#include "../../tensor/dtype.hpp"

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

// Their names in flags and files, in the same order.
inline constexpr std::array qk_norm_names = {
    "none", "rms", "rms-fixed", "rms-full", "layernorm", "layernorm-per-head", "cosine", "l2"};
inline constexpr std::array qk_norm_order_names = {"before-rope", "after-rope"};
inline constexpr std::array attention_names = {"mha", "mla"};

inline const char* name_of(QKNormForm form) { return qk_norm_names[static_cast<size_t>(form)]; }

// New matrices are drawn from N(0, 0.02²).
constexpr double usual_deviation = 0.02;

// How RoPE's frequencies are lowered for texts `factor` times as long as the model first learned
// on. nn/attention/positions.cpp has the formulas.
struct RopeScaling {
  enum class Kind : std::uint8_t { none, linear, llama3, yarn, dynamic };
  static constexpr std::array kind_names = {"none", "linear", "llama3", "yarn", "dynamic"};

  Kind kind = Kind::none;
  double factor = 1;
  int64_t original_positions = 0;
  // A pair that turns fewer times than this in those positions is slowed, and one that turns more
  // times than that is left alone.
  double slow_turns = 1, fast_turns = 32;
  bool whole_pairs = true;  // yarn: the blend starts and ends at whole pairs
  double lengthening = 1;   // yarn: of the channels that turn
  double sharpening = 1;    // DeepSeek's yarn: a factor on the whole logit
};

struct RopeOptions {
  double base = 10000;
  RopeScaling scaling = {};
  double share = 1;             // of a head's channels that turn, counted from the first
  bool adjacent_pairs = false;  // pairs the channels 2i and 2i + 1, and not i and i + d/2
};

// The sizes of latent attention. A size of 0 takes the value in its comment.
struct LatentOptions {
  int64_t q_rank = 0;           // width / 2
  int64_t kv_rank = 0;          // width / 4
  int64_t rope_dim = 0;         // head_size / 2
  int64_t value_size = 0;       // head_size
  bool direct_queries = false;  // makes the queries without a latent vector
  double eps = -1;              // of the latent vectors' norms; by default the layer's
};

struct AttentionLayerOptions {
  int64_t width = 128;
  int64_t heads = 4;
  int64_t kv_heads = 0;   // 0 for as many as there are query heads
  int64_t head_size = 0;  // 0 for width / heads
  int64_t context = 64;   // a typical sequence length, from which the QK-Norm l2 starts its scale
  QKNormForm qk_norm = QKNormForm::rms;
  QKNormOrder qk_norm_order = QKNormOrder::before_rope;
  bool qkv_bias = false, out_bias = false;
  double eps = 1e-6;                          // of the QK-Norm
  double output_deviation = usual_deviation;  // of the output projection's first weights
  RopeOptions rope = {};

  // Only some published models need the rest.
  AttentionKind kind = AttentionKind::mha;
  LatentOptions latent = {};
  double logit_divisor = 0;      // the d of 1 / √d; 0 for head_size
  bool gains_from_zero = false;  // the QK-Norm multiplies by 1 + w
  bool key_bias = true;          // without it, qkv_bias is for the queries and the values alone

  // Fills in every size, and refuses a combination that has no meaning.
  AttentionLayerOptions resolved() const;
  // The number of a head's channels that RoPE turns.
  int64_t rotary_size() const {
    if (kind == AttentionKind::mla) return latent.rope_dim;
    return static_cast<int64_t>(static_cast<double>(head_size) * rope.share);
  }
};

}  // namespace clearhead
