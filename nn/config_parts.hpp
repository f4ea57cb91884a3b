// Parts of a GPTConfig that only other people's models need.
#pragma once

#include <array>

#include "../tensor/dtype.hpp"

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

// A mixture of experts in place of the MLP. nn/experts/mixture.hpp says how it chooses.
struct ExpertsConfig {
  static constexpr int64_t most = 1024;

  int64_t count = 0;   // 0 for none
  int64_t chosen = 2;  // for each token
  int64_t groups = 1, chosen_groups = 1;
  int64_t size = 0;          // an expert's hidden channels: mlp / 4
  int64_t shared = 1;        // experts that every token has
  int64_t dense_layers = 0;  // the first so many keep their MLP
  bool renormalised = true;
  double scale = 1;
};

}  // namespace clearhead
