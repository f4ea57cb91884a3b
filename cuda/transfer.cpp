// Copies between the host and the card. The card can fetch only from pinned memory by itself, so
// they pass through one pinned buffer, which is used from its start again after each wait.
#include <algorithm>
#include <cstring>
#include <mutex>

#include "cuda/backend.hpp"
#include "cuda/runtime.hpp"
#include "tensor/error.hpp"

namespace clearhead::gpu {
namespace {

class Staging {
 public:
  static constexpr int64_t largest_piece = 8 << 20;

  Staging() { check(cudaMallocHost(&start_, capacity), "pinning memory"); }

  char* take(int64_t bytes) {
    if (used_ + bytes > capacity) wait();
    char* place = static_cast<char*>(start_) + used_;
    used_ += round_up(bytes, 256);
    return place;
  }

  void wait() {
    check(cudaStreamSynchronize(card().stream), "waiting for the card");
    used_ = 0;
  }

  std::mutex mutex;

 private:
  static constexpr int64_t capacity = 2 * largest_piece;
  void* start_ = nullptr;  // never freed: at exit, the CUDA runtime may have gone first
  int64_t used_ = 0;
};

Staging& staging() {
  require(!recording(), "a replayable step cannot move values between the host and cuda");
  static Staging instance;
  return instance;
}

void transfer(void* to, const void* from, int64_t bytes, cudaMemcpyKind direction) {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, direction, card().stream), "copying");
}

void refuse_bad_index(const BadIndex& bad) {
  if (bad.found == 0) return;
  check(cudaMemsetAsync(card().bad_index, 0, sizeof bad, card().stream), "clearing memory");
  constexpr const char* names[] = {"gather", "scatter_add", "embedding", "cross_entropy"};
  refuse("{}: the index {} is outside 0 to {}", names[static_cast<int>(bad.op)], bad.index,
         bad.count - 1);
}

}  // namespace

void CudaBackend::upload(const void* host, int64_t bytes, void* device) {
  Staging& buffer = staging();
  const std::lock_guard lock(buffer.mutex);
  for (int64_t done = 0; done < bytes; done += Staging::largest_piece) {
    const int64_t piece = std::min(bytes - done, Staging::largest_piece);
    char* staged = buffer.take(piece);
    std::memcpy(staged, static_cast<const char*>(host) + done, piece);
    transfer(static_cast<char*>(device) + done, staged, piece, cudaMemcpyHostToDevice);
  }
}

void CudaBackend::download(const void* device, int64_t bytes, void* host) {
  Staging& buffer = staging();
  const std::lock_guard lock(buffer.mutex);
  for (int64_t done = 0; done == 0 || done < bytes; done += Staging::largest_piece) {
    const int64_t piece = std::min(bytes - done, Staging::largest_piece);
    char* report = buffer.take(int64_t{sizeof(BadIndex)} + piece);
    char* staged = report + sizeof(BadIndex);
    transfer(staged, static_cast<const char*>(device) + done, piece, cudaMemcpyDeviceToHost);
    transfer(report, card().bad_index, sizeof(BadIndex), cudaMemcpyDeviceToHost);
    buffer.wait();
    BadIndex bad{};
    std::memcpy(&bad, report, sizeof bad);
    refuse_bad_index(bad);
    std::copy_n(staged, piece, static_cast<char*>(host) + done);
  }
}

}  // namespace clearhead::gpu
