#include "tensor/allocator.hpp"

#include <algorithm>
#include <bit>

#include "tensor/error.hpp"

namespace clearhead {
namespace {

// Eight sizes between one power of two and the next: similar requests share blocks, and at most
// an eighth is wasted.
int64_t size_class(int64_t bytes) {
  const auto power_of_two = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)));
  const int64_t step = std::max<int64_t>(power_of_two / 8, 256);
  return std::max<int64_t>((bytes + step - 1) / step, 1) * step;
}

}  // namespace

std::shared_ptr<void> CachingAllocator::allocate(int64_t bytes, int shelf) {
  const std::pair<void*, int64_t> taken = take(size_class(bytes), shelf);
  return {taken.first,
          [owner = shared_from_this(), shelf, size = taken.second](void* block) mutable {
            const auto self = std::move(owner);  // or a weak_ptr to the block would keep it alive
            const std::lock_guard lock(self->mutex_);
            self->in_use_ -= size;
            self->idle_[shelf][size].push_back(block);
          }};
}

std::pair<void*, int64_t> CachingAllocator::take(int64_t size, int shelf) {
  const std::lock_guard lock(mutex_);
  const auto handed_out = [&](void* block, int64_t bytes) {
    most_in_use_ = std::max(most_in_use_, in_use_ += bytes);
    last_taken_[bytes] = ++clock_;
    return std::pair(block, bytes);
  };
  Shelf& idle = idle_[shelf];
  // An idle block up to half as large again is better than a new one.
  for (auto kept = idle.lower_bound(size); kept != idle.end() && kept->first <= size + size / 2;
       ++kept) {
    if (kept->second.empty()) continue;
    void* newest = kept->second.back();  // the likeliest to be in the processor's cache still
    kept->second.pop_back();
    return handed_out(newest, kept->first);
  }
  if (system_.trims) trim_for(size);
  void* block = system_.acquire(size);
  if (block == nullptr) {
    release_idle_blocks();
    block = system_.acquire(size);
  }
  if (block == nullptr) {
    throw Failure(fmt::format("out of memory on {}: {} bytes are in use, and {} more were needed",
                              device_, held_, size));
  }
  held_ += size;
  peak_ = std::max(peak_, held_);
  return handed_out(block, size);
}

// Holds little more than has ever been in use at once, by giving back the sizes that were last
// wanted longest ago. Work that comes round to such a size again is allowed that much more, up to a
// point, so a step that repeats soon stops asking the system.
void CachingAllocator::trim_for(int64_t size) {
  constexpr int64_t always_allowed = 8 << 20;
  const int64_t needed = std::max(most_in_use_, in_use_ + size);
  if (trimmed_[size] > 0) {
    --trimmed_[size];
    regretted_ += size;
  }
  while (held_ + size > needed + needed / 8 + std::min(regretted_, needed) + always_allowed) {
    Shelf::value_type* stalest = nullptr;
    for (auto& [shelf, idle] : idle_) {
      for (auto& kept : idle) {
        if (!kept.second.empty() &&
            (stalest == nullptr || last_taken_[kept.first] < last_taken_[stalest->first]))
          stalest = &kept;
      }
    }
    if (stalest == nullptr) return;
    system_.release(stalest->second.back());
    stalest->second.pop_back();
    held_ -= stalest->first;
    ++trimmed_[stalest->first];
  }
}

void CachingAllocator::release_idle() {
  const std::lock_guard lock(mutex_);
  release_idle_blocks();
}

void CachingAllocator::release_idle_blocks() {
  for (const auto& [shelf, idle] : idle_) {
    for (const auto& [size, blocks] : idle) {
      for (void* block : blocks) system_.release(block);
      held_ -= size * std::ssize(blocks);
    }
  }
  idle_.clear();
}

int64_t CachingAllocator::peak_bytes() const {
  const std::lock_guard lock(mutex_);
  return peak_;
}

}  // namespace clearhead
