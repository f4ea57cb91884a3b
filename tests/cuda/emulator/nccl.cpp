// Stands in for NCCL, and is as awkward as a second stream may be. An all-reduce reads its buffer
// at the earliest moment, and leaves NaN there until the first stream has waited for it.
#include "cuda/nccl.hpp"

#include <algorithm>
#include <vector>

#include "tests/cuda/emulator/device.hpp"

namespace nccl = clearhead::gpu::nccl;

struct nccl::Communicator {};

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's
extern "C" {

const char* ncclGetErrorString(int /*status*/) { return "invalid usage"; }

int ncclGetUniqueId(nccl::UniqueId* id) {
  std::fill_n(id->bytes, sizeof id->bytes, 'c');
  return nccl::success;
}

int ncclCommInitRank(nccl::Communicator** communicator, int ranks, nccl::UniqueId id, int rank) {
  const bool has_the_id = std::count(id.bytes, id.bytes + sizeof id.bytes, 'c') == sizeof id.bytes;
  if (!has_the_id || rank >= ranks || !emulator::settings().sum_over_ranks) return 5;
  *communicator = new nccl::Communicator;
  return nccl::success;
}

int ncclCommAbort(nccl::Communicator* communicator) {
  delete communicator;
  return nccl::success;
}

int ncclAllReduce(const void* from, void* to, size_t count, int dtype, int op,
                  nccl::Communicator* /*communicator*/, cudaStream_t stream) {
  if (from != to || dtype != nccl::float32 || op != nccl::sum ||
      !emulator::within_one_block(to, 4 * count))
    return 5;
  auto* values = static_cast<float*>(to);
  const auto taken = std::make_shared<std::vector<float>>();
  const auto start = [=] {
    taken->assign(values, values + count);
    std::fill_n(values, count, NAN);
    return nullptr;
  };
  const auto finish = [=, sum = emulator::settings().sum_over_ranks] {
    sum(*taken);
    std::copy(taken->begin(), taken->end(), values);
    return nullptr;
  };
  emulator::observed().all_reduces_at.push_back(emulator::observed().launches);
  return emulator::enqueue_beside(stream, start, finish) == cudaSuccess ? nccl::success : 5;
}
}
// NOLINTEND(readability-identifier-naming)
