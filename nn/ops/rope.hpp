// Rotary position embedding.
#pragma once

#include "../../tensor/tensor.hpp"

namespace clearhead {

// The angle of each position and pair of channels, [..., positions, d/2]. They are constants.
struct Rotation {
  Tensor cos, sin;

  bool defined() const { return cos.defined(); }
};

// Pair i turns by position · base^(−2i/d). `dtype` is that of the vectors to be turned. The angles
// are worked out in f64 and kept in f32 at least: in bf16, 256 and 257 are the same number.
Rotation rope_angles(const Tensor& positions, int64_t size, DType dtype = DType::f32,
                     double base = 10000);

// Turns channels (i, i + d/2) of x [..., positions, d] as points in a plane.
Tensor rope(const Tensor& x, const Rotation& rotation);

namespace composed {
Tensor rope(const Tensor& x, const Rotation& rotation);
}

namespace by_hand {
Tensor rope_backward(const Tensor& dy, const Rotation& rotation);
}  // namespace by_hand

}  // namespace clearhead
