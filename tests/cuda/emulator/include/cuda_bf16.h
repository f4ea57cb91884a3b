// Stands in for CUDA's header of this name.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the names are CUDA's
#pragma once

#include "tensor/dtype.hpp"

struct __nv_bfloat162_raw {
  std::uint16_t x, y;
};

inline __nv_bfloat162_raw __floats2bfloat162_rn(float x, float y) {
  return {clearhead::to_bfloat16(x).bits, clearhead::to_bfloat16(y).bits};
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
