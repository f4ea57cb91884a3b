// Checks of the sizes in a layer's options. This header is not public.
#pragma once

#include <algorithm>

#include "tensor/error.hpp"

namespace clearhead {

// Far above any model that fits in memory, and low enough that no product of sizes overflows.
constexpr int64_t largest_size = int64_t{1} << 24;

inline void require_size(std::string_view name, int64_t size, int64_t largest = largest_size) {
  require(0 < size && size <= largest, "{} must be from 1 to {}, not {}", name, largest, size);
}

// Gives a size of 0 its fallback.
inline void fill_in(int64_t& size, std::string_view name, int64_t fallback) {
  if (size == 0) size = std::max<int64_t>(fallback, 1);
  require_size(name, size);
}

}  // namespace clearhead
