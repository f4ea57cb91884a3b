#pragma once

#include <memory>

#include "tensor/allocator.hpp"

namespace clearhead::cpu {

// Aligned to a cache line, and cached for reuse.
std::shared_ptr<void> allocate(int64_t bytes);
CachingAllocator& host_allocator();

constexpr size_t cache_line = 64;

void* allocate_scratch(size_t bytes);  // aligned too, and not cached

template <class T>
struct LineAligned {
  using value_type = T;
  T* allocate(size_t count) { return static_cast<T*>(allocate_scratch(count * sizeof(T))); }
  void deallocate(T* block, size_t /*count*/) {
    ::operator delete(block, std::align_val_t(cache_line));
  }
  bool operator==(const LineAligned&) const = default;
};

// For a kernel's own rows. A vector that straddled two cache lines would be slow to read back.
template <class T>
using RowBuffer = std::vector<T, LineAligned<T>>;

}  // namespace clearhead::cpu
