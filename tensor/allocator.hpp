// A training step asks for the same sizes again and again, and the system is slow to give them.
// So freed blocks are kept, by size, and after the first step nothing new is asked for.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "tensor/dtype.hpp"

namespace clearhead {

// Safe to share between threads. Make it with std::make_shared: each block keeps it alive.
class CachingAllocator : public std::enable_shared_from_this<CachingAllocator> {
 public:
  struct System {
    std::function<void*(int64_t bytes)> acquire;  // null when memory has run out
    std::function<void(void*)> release;
    bool trims = false;  // whether idle blocks go back when sizes keep changing
  };

  CachingAllocator(Device device, System system) : device_(device), system_(std::move(system)) {}
  CachingAllocator(const CachingAllocator&) = delete;
  CachingAllocator& operator=(const CachingAllocator&) = delete;
  ~CachingAllocator() { release_idle_blocks(); }

  // A block returns to the shelf that it was taken for. Threads that work at once each use their
  // own, or else how much is held would depend on how they happened to overlap.
  std::shared_ptr<void> allocate(int64_t bytes, int shelf = 0);
  // Gives the blocks that are not in use back to the system.
  void release_idle();

  // The most that has been held from the system at once, whether in use or idle.
  int64_t peak_bytes() const;

 private:
  using Shelf = std::map<int64_t, std::vector<void*>>;  // idle blocks, by size

  std::pair<void*, int64_t> take(int64_t size, int shelf);  // a block, and its size
  void release_idle_blocks();
  void trim_for(int64_t size);

  Device device_;
  System system_;
  mutable std::mutex mutex_;
  std::map<int, Shelf> idle_;
  int64_t held_ = 0;
  int64_t peak_ = 0;

  int64_t in_use_ = 0, most_in_use_ = 0, clock_ = 0;
  std::map<int64_t, int64_t> last_taken_, trimmed_;  // by size: a time, and a count
  int64_t regretted_ = 0;  // bytes that were trimmed and then asked for again
};

}  // namespace clearhead
