#include "cuda/memory.hpp"

#include <cstdlib>
#include <map>
#include <mutex>

#include "cuda/backend.hpp"
#include "cuda/runtime.hpp"
#include "tensor/allocator.hpp"
#include "tensor/error.hpp"

namespace clearhead::gpu {
namespace {

void* acquire_from_card(int64_t bytes) {
  void* block = nullptr;
  const cudaError_t status = cudaMalloc(&block, bytes);
  if (status != cudaErrorMemoryAllocation) {
    check(status, "allocating memory");
    return block;
  }
  cudaGetLastError();
  // Given null, the cache frees its idle blocks. But cudaFree waits, and a recording must not.
  if (!recording()) return nullptr;
  throw Failure(fmt::format("out of memory on cuda: recording a step needed {} more bytes", bytes));
}

struct Pools {
  std::shared_ptr<CachingAllocator> general = std::make_shared<CachingAllocator>(
      Device::cuda, CachingAllocator::System{acquire_from_card, [](void* block) {
                                               check(cudaFree(block), "freeing memory");
                                             }});
  std::shared_ptr<CachingAllocator> reserved;  // stands in front of `general` in a Reservation
  std::map<const char*, std::weak_ptr<void>> handed_out;  // from either pool
  std::mutex mutex;
};

// Never destroyed: at exit, the CUDA runtime may have gone first.
Pools& pools() {
  static auto* const instance = new Pools;
  return *instance;
}

}  // namespace

bool caches_memory() {
  const char* choice = std::getenv("CLEARHEAD_CUDA_CACHE");
  return choice == nullptr || std::string_view(choice) != "off";
}

std::shared_ptr<void> CudaBackend::allocate(int64_t bytes) {
  Pools& all = pools();
  const std::lock_guard lock(all.mutex);
  bytes = std::max<int64_t>(bytes, 1);
  std::shared_ptr<void> block;
  if (caches_memory()) {
    block = all.reserved ? all.reserved->allocate(bytes) : all.general->allocate(bytes);
  } else {
    block = {acquire_from_card(bytes), cudaFree};
    if (!block) throw Failure(fmt::format("out of memory on cuda: {} bytes were needed", bytes));
  }
  const auto* start = static_cast<const char*>(block.get());
  all.handed_out.erase(all.handed_out.lower_bound(start),
                       all.handed_out.lower_bound(start + bytes));
  all.handed_out[start] = block;
  return block;
}

std::shared_ptr<void> block_at(const void* address) {
  const std::lock_guard lock(pools().mutex);
  const auto after = pools().handed_out.upper_bound(static_cast<const char*>(address));
  return after == pools().handed_out.begin() ? nullptr : std::prev(after)->second.lock();
}

void CudaBackend::release_idle_memory() {
  if (!recording()) pools().general->release_idle();
}

int64_t CudaBackend::peak_bytes() { return pools().general->peak_bytes(); }

// The second cache borrows from the first and gives nothing back, so a recorded step reuses its
// own temporaries just as an ordinary one does.
Reservation::Reservation() {
  const std::lock_guard lock(pools().mutex);
  for (const auto& entry : pools().handed_out) {
    if (std::shared_ptr<void> block = entry.second.lock()) blocks_->push_back(std::move(block));
  }
  const auto borrow = [blocks = blocks_](int64_t bytes) {
    return blocks->emplace_back(pools().general->allocate(bytes)).get();
  };
  pools().reserved = std::make_shared<CachingAllocator>(
      Device::cuda, CachingAllocator::System{borrow, [](void* /*block*/) {}});
}

Reservation::~Reservation() {
  const std::lock_guard lock(pools().mutex);
  pools().reserved.reset();
}

Array dense_array(void* data, DType dtype, const std::vector<int64_t>& shape) {
  Array array{.data = data, .dtype = dtype, .rank = static_cast<int>(shape.size())};
  int64_t stride = 1;
  for (int axis = array.rank - 1; axis >= 0; --axis) {
    array.shape[axis] = shape[axis];
    array.strides[axis] = stride;
    stride *= shape[axis];
  }
  return array;
}

Scratch::Scratch(DType dtype, const std::vector<int64_t>& shape)
    : array(dense_array(nullptr, dtype, shape)) {
  memory = kernels().allocate(array.numel() * size_of(dtype));
  array.data = memory.get();
}

}  // namespace clearhead::gpu
