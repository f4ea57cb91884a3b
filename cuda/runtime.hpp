// The card, its one stream, and how errors come back from it.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <string>

#include "tensor/array.hpp"

namespace clearhead::gpu {

// Throws a Failure that names `action`, unless `status` is success.
void check(cudaError_t status, const char* action);

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

using Event = Owned<cudaEvent_t>;
Event new_event(unsigned flags = cudaEventDefault);

enum class IndexingOp : std::uint8_t { gather, scatter_add, embedding, cross_entropy };

// A kernel cannot throw. The first thread to meet an index out of range writes it here, in device
// memory, and the next download throws.
struct BadIndex {
  int found;
  IndexingOp op;
  int64_t index, count;
};

struct Card {
  int number;
  std::string name;
  int capability;  // 90 for sm_90
  int64_t memory_bytes;
  cudaStream_t stream;
  BadIndex* bad_index;
};

// The card in use. It is opened on first use, or a Failure says why it cannot be.
const Card& card();

// Whether what is queued on the stream is being recorded as a graph, rather than run.
bool recording();

// Whether every row starts on 16 bytes, is dense, and is a multiple of 8 elements long.
bool is_in_whole_packs(const Array& x);

CLEARHEAD_PORTABLE int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
CLEARHEAD_PORTABLE int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

}  // namespace clearhead::gpu
