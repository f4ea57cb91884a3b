// The little that is used of NCCL 2's interface. Its header is no part of the CUDA Toolkit, so a
// build does not need it. tests/cuda/nccl_header_test.cpp holds these to it, where it is installed.
#pragma once

#include <cuda_runtime.h>

namespace clearhead::gpu::nccl {

struct UniqueId {
  char bytes[128];
};
struct Communicator;

constexpr int success = 0, sum = 0, float32 = 7;

using GetUniqueId = int(UniqueId* id);
using CommInitRank = int(Communicator** communicator, int ranks, UniqueId id, int rank);
using AllReduce = int(const void* from, void* to, size_t count, int dtype, int op,
                      Communicator* communicator, cudaStream_t stream);
using CommAbort = int(Communicator* communicator);
using GetErrorString = const char*(int status);

}  // namespace clearhead::gpu::nccl
