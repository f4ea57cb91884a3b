// The CUDA runtime, with one stream. Work is queued, and runs only when the host waits for it, so
// a missing wait reads stale values here too. During a capture it goes into a graph instead.
#include <cstdlib>
#include <map>
#include <utility>
#include <vector>

#include "tests/cuda/emulator/device.hpp"

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's
struct CUgraph_st {
  std::vector<emulator::Task> tasks;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  std::vector<emulator::Task> queue;
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  CUgraph_st captured;
  const char* fault = nullptr;  // the first since the last wait
};
// NOLINTEND(readability-identifier-naming)

namespace emulator {
namespace {

CUstream_st& the_stream() {
  static auto* const stream = new CUstream_st;
  return *stream;
}

cudaError_t last_error = cudaSuccess;
const char* last_fault = "";
std::map<KernelAddress, size_t> shared_memory_allowed;

cudaError_t fail(cudaError_t status) { return last_error = status; }

// For a call that a graph cannot hold. As in CUDA, it spoils the capture.
cudaError_t refuse_in_capture() {
  the_stream().capture = cudaStreamCaptureStatusInvalidated;
  return fail(cudaErrorStreamCaptureUnsupported);
}

void drain() {
  CUstream_st& stream = the_stream();
  if (stream.queue.empty()) return;
  set_accessible(true);
  for (const Task& task : stream.queue) {
    if (stream.fault == nullptr) stream.fault = task();
  }
  set_accessible(false);
  stream.queue.clear();
}

bool is_within(dim3 size, dim3 limit) {
  return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;  // and not 0
}

}  // namespace

Settings& settings() {
  static Settings instance = [] {
    Settings initial;
    initial.reversed = std::getenv("CLEARHEAD_EMULATOR_REVERSED") != nullptr;
    return initial;
  }();
  return instance;
}

Observations& observed() {
  static Observations instance;
  return instance;
}

bool capturing() { return the_stream().capture != cudaStreamCaptureStatusNone; }
int ptx_version() { return settings().capability; }

cudaError_t enqueue(cudaStream_t stream, Task task) {
  if (stream != &the_stream()) return fail(cudaErrorInvalidValue);  // the default stream, perhaps
  if (stream->capture == cudaStreamCaptureStatusInvalidated) {
    return fail(cudaErrorStreamCaptureInvalidated);
  }
  (capturing() ? stream->captured.tasks : stream->queue).push_back(std::move(task));
  constexpr size_t longest_queue = 4096;
  if (stream->queue.size() > longest_queue) drain();
  return cudaSuccess;
}

cudaError_t allow_shared_memory(KernelAddress kernel, int bytes) {
  if (bytes > settings().shared_bytes) return fail(cudaErrorInvalidValue);
  shared_memory_allowed[kernel] = bytes;
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, KernelAddress kernel,
                   std::function<void()> thread) {
  const dim3 block = config.blockDim;
  if (!is_within(config.gridDim, {INT32_MAX, 65535, 65535}) ||
      !is_within(block, {1024, 1024, 64}) || block.x * block.y * block.z > 1024) {
    return fail(cudaErrorInvalidConfiguration);
  }
  const size_t allowed = shared_memory_allowed.try_emplace(kernel, 48 << 10).first->second;
  if (config.dynamicSmemBytes > allowed) return fail(cudaErrorInvalidValue);
  ++observed().launches;
  return enqueue(config.stream, [config, schedule = settings(), thread = std::move(thread)] {
    return run_grid(config, schedule, thread);
  });
}

}  // namespace emulator

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's
using emulator::capturing;
using emulator::fail;

const char* cudaGetErrorString(cudaError_t status) {
  switch (status) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorLaunchFailure: return emulator::last_fault;
    case cudaErrorStreamCaptureUnsupported: return "not permitted when the stream is capturing";
    case cudaErrorStreamCaptureInvalidated: return "an earlier error spoiled the capture";
    case cudaErrorInsufficientDriver:
    case cudaErrorNoDevice:
    case cudaErrorIllegalState: break;
  }
  return "not possible in the present state";
}

cudaError_t cudaGetLastError() { return std::exchange(emulator::last_error, cudaSuccess); }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = emulator::settings().driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (emulator::settings().driver_version < CUDART_VERSION)
    return fail(cudaErrorInsufficientDriver);
  *count = emulator::settings().cards;
  return *count == 0 ? fail(cudaErrorNoDevice) : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidValue; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  const emulator::Settings& card = emulator::settings();
  *properties = {"emulated card", card.capability / 10, card.capability % 10,
                 static_cast<size_t>(card.memory_bytes)};
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** block, size_t bytes) {
  if (capturing() && emulator::the_stream().mode != cudaStreamCaptureModeRelaxed) {
    return emulator::refuse_in_capture();
  }
  ++emulator::observed().allocations;
  *block = emulator::allocate(bytes);
  return *block == nullptr ? fail(cudaErrorMemoryAllocation) : cudaSuccess;
}

cudaError_t cudaFree(void* block) {
  const cudaError_t status = cudaStreamSynchronize(&emulator::the_stream());
  if (status != cudaSuccess) return status;
  return emulator::release(block) ? cudaSuccess : fail(cudaErrorInvalidValue);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  if (!emulator::within_one_block(to, bytes)) return fail(cudaErrorInvalidValue);
  return emulator::enqueue(stream, [=] {
    memset(to, value, bytes);
    return nullptr;
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind direction,
                            cudaStream_t stream) {
  if (capturing()) return emulator::refuse_in_capture();
  const bool up = direction == cudaMemcpyHostToDevice;
  if (!emulator::within_one_block(up ? to : from, bytes) ||
      emulator::within_one_block(up ? from : to, 1)) {
    return fail(cudaErrorInvalidValue);
  }
  const std::string staged(static_cast<const char*>(from), up ? bytes : 0);
  return emulator::enqueue(stream, [=] {
    memcpy(to, up ? staged.data() : from, bytes);
    return nullptr;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = &emulator::the_stream();
  return cudaSuccess;
}

// Unlike a card, the emulator can go on after it has reported a fault.
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (capturing()) return emulator::refuse_in_capture();
  ++emulator::observed().waits;
  emulator::drain();
  if (stream->fault == nullptr) return cudaSuccess;
  emulator::last_fault = std::exchange(stream->fault, nullptr);
  return fail(cudaErrorLaunchFailure);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = stream->capture;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  if (capturing()) return fail(cudaErrorIllegalState);
  stream->capture = cudaStreamCaptureStatusActive;
  stream->mode = mode;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (!capturing()) return fail(cudaErrorIllegalState);
  const bool sound = stream->capture == cudaStreamCaptureStatusActive;
  stream->capture = cudaStreamCaptureStatusNone;
  *graph = sound ? new CUgraph_st(stream->captured) : nullptr;
  stream->captured.tasks.clear();
  return sound ? cudaSuccess : fail(cudaErrorStreamCaptureInvalidated);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 uint64_t /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  if (capturing()) return emulator::refuse_in_capture();
  ++emulator::observed().graph_launches;
  for (const emulator::Task& task : executable->tasks) {
    if (const cudaError_t status = emulator::enqueue(stream, task)) return status;
  }
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming)
