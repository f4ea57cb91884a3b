// RoPE as a layer's options ask for it. Our own model needs no more than rope_angles and rope.
// Not part of the public header.
#pragma once

#include <map>

#include "nn/attention/options.hpp"
#include "nn/ops/rope.hpp"

namespace clearhead {

// The angles of one pass, which layers with the same frequencies share.
class Rotations {
 public:
  Rotations(Tensor positions, int64_t text_length, DType dtype)
      : positions_(std::move(positions)), text_length_(text_length), dtype_(dtype) {}
  const Rotation& of(const AttentionLayerOptions& layer);

 private:
  Tensor positions_;
  int64_t text_length_;
  DType dtype_;
  std::map<std::pair<double, RopeScaling::Kind>, Rotation> made_;
};

// Turns the layer's share of the channels, in its pairs.
Tensor rotated(const Tensor& x, const Rotation& rotation, const AttentionLayerOptions& layer);

}  // namespace clearhead
