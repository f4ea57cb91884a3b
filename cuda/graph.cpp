// A small model's step is hundreds of kernels, each of which takes less time to run than to launch.
// Recorded once as a CUDA graph, they are all launched by one call.
#include "cuda/accounts.hpp"
#include "cuda/backend.hpp"
#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"

namespace clearhead::gpu {
namespace {

// Runs the host code of `work`. Its kernels go into the graph, and are not run.
Owned<cudaGraph_t> record_graph(const std::function<void()>& work) {
  // The relaxed mode allows cudaMalloc, which is safe because the graph keeps what is allocated.
  check(cudaStreamBeginCapture(card().stream, cudaStreamCaptureModeRelaxed), "recording a step");
  cudaGraph_t graph = nullptr;
  try {
    work();
  } catch (...) {
    if (cudaStreamEndCapture(card().stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    cudaGetLastError();  // the exception says more than any error from tidying up
    throw;
  }
  check(cudaStreamEndCapture(card().stream, &graph), "recording a step");
  return {graph, cudaGraphDestroy};
}

class Replay {
 public:
  explicit Replay(std::function<void()> work) : work_(std::move(work)) {}

  void run() {
    // The first call is an ordinary one, so that what happens only once stays out of the graph:
    // loading cuBLAS and the kernels, filling the allocator's cache, building a table.
    // And a step inside another that is being recorded simply becomes part of it.
    if (!warmed_up_ || recording() || profiling() || !caches_memory()) {
      if (profiling()) executable_.reset();  // this call leaves its results somewhere else
      work_();
      warmed_up_ = true;
      return;
    }
    if (!executable_) prepare();
    check(cudaGraphLaunch(executable_.get(), card().stream), "replaying a step");
  }

 private:
  void prepare() {
    const Reservation reservation;
    const Owned<cudaGraph_t> graph = record_graph(work_);
    blocks_ = reservation.blocks();
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, graph.get(), 0), "preparing a recorded step");
    executable_.reset(executable);
  }

  std::function<void()> work_;
  bool warmed_up_ = false;
  Blocks blocks_;
  Owned<cudaGraphExec_t> executable_{nullptr, cudaGraphExecDestroy};
};

}  // namespace

std::function<void()> CudaBackend::replayable(std::function<void()> work) {
  return [replay = std::make_shared<Replay>(std::move(work))] { replay->run(); };
}

}  // namespace clearhead::gpu
