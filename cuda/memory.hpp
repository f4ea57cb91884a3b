// Device memory. With one stream a block can be handed out again as soon as the host lets go of
// it: whatever is queued for its next owner runs after all that was queued for its last.
#pragma once

#include <memory>
#include <vector>

#include "tensor/array.hpp"

namespace clearhead::gpu {

// CLEARHEAD_CUDA_CACHE=off gives each tensor an allocation of its very size, and records no step,
// so that compute-sanitizer sees an overrun.
bool caches_memory();

// The block that holds this address, if it is in use.
std::shared_ptr<void> block_at(const void* address);

// A contiguous array laid over `data`.
Array dense_array(void* data, DType dtype, const std::vector<int64_t>& shape);

inline Array as_one_row(const Array& x) {
  return {
      x.data, x.dtype, 2, {1, x.columns()}, {x.columns() * x.column_stride(), x.column_stride()}};
}

// A contiguous array that owns its memory, for what passes from one kernel to the next.
struct Scratch {
  Scratch() = default;
  Scratch(DType dtype, const std::vector<int64_t>& shape);

  std::shared_ptr<void> memory;
  Array array;
};

using Blocks = std::vector<std::shared_ptr<void>>;

// A graph replays addresses, so nobody else may be given a block that it touches. A Reservation
// collects every block in use when it starts, and every block handed out before it ends.
class Reservation {
 public:
  Reservation();
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation();

  const Blocks& blocks() const { return *blocks_; }

 private:
  std::shared_ptr<Blocks> blocks_ = std::make_shared<Blocks>();
};

}  // namespace clearhead::gpu
