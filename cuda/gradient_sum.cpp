// Sums the gradients over the ranks with NCCL, a bucket at a time, on a stream of its own. A bucket
// leaves as soon as the backward pass has written to it for the last time. Which write is the last
// is learned from the first step, since every step launches the same kernels.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "cuda/cuda.hpp"
#include "cuda/memory.hpp"
#include "cuda/nccl.hpp"
#include "cuda/runtime.hpp"
#include "cuda/schedule/scheduler.hpp"
#include "tensor/error.hpp"

namespace clearhead::gpu {
namespace {

struct Nccl {
  Nccl() {
    const char* name = std::getenv("CLEARHEAD_NCCL");
    void* library = dlopen(name != nullptr ? name : "libnccl.so.2", RTLD_NOW);
    const auto find = [&]<class Function>(Function*& function, const char* symbol) {
      function = library != nullptr ? reinterpret_cast<Function*>(dlsym(library, symbol)) : nullptr;
      is_whole &= function != nullptr;
    };
    find(new_id, "ncclGetUniqueId");
    find(join, "ncclCommInitRank");
    find(all_reduce, "ncclAllReduce");
    find(leave, "ncclCommAbort");
    find(explain, "ncclGetErrorString");
  }

  bool is_whole = true;
  nccl::GetUniqueId* new_id = nullptr;
  nccl::CommInitRank* join = nullptr;
  nccl::AllReduce* all_reduce = nullptr;
  nccl::CommAbort* leave = nullptr;
  nccl::GetErrorString* explain = nullptr;
};

using Communicator = std::unique_ptr<nccl::Communicator, nccl::CommAbort*>;

class GradientSum {
 public:
  GradientSum(const Nccl& library, Communicator communicator, const Array& gradients,
              int64_t bucket_size)
      : library_(library), communicator_(std::move(communicator)), gradients_(gradients) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream for NCCL");
    stream_.reset(stream);
    for (int64_t end = gradients.numel(); end > 0; end -= bucket_size)
      buckets_.push_back({gradients.narrow(0, std::max<int64_t>(end - bucket_size, 0),
                                           std::min(end, bucket_size))});
  }

  void sum_after(const std::function<void()>& backward) {
    for (Bucket& bucket : buckets_) bucket.writes = 0;
    watch_writes([&](const Array& x) { note_write(x); }, backward);
    for (Bucket& bucket : buckets_) {
      if (bucket.writes == 0 || bucket.writes != bucket.usual_writes) send(bucket);
      bucket.usual_writes = bucket.writes;
    }
    schedule({{}, {gradients_, turn_.array}, [this](const Work& /*work*/) {
                hand_over(stream_.get(), card().stream);
              }});
  }

 private:
  struct Bucket {
    Array gradients;
    int64_t writes = 0, usual_writes = 0;
  };

  void note_write(const Array& x) {
    for (Bucket& bucket : buckets_) {
      if (!overlap(x, bucket.gradients)) continue;
      if (++bucket.writes == bucket.usual_writes) send(bucket);
      require(bucket.usual_writes == 0 || bucket.writes <= bucket.usual_writes,
              "a step wrote to a gradient more often than the one before, after NCCL had taken it; "
              "set CLEARHEAD_NCCL=off");
    }
  }

  // Every rank must send in the same order, so each send claims to write one same array.
  void send(const Bucket& bucket) {
    schedule({{}, {bucket.gradients, turn_.array}, [this](const Work& work) {
                const Array& x = work.writes[0];
                hand_over(card().stream, stream_.get());
                const int status =
                    library_.all_reduce(x.data, x.data, x.numel(), nccl::float32, nccl::sum,
                                        communicator_.get(), stream_.get());
                if (status != nccl::success)
                  throw Failure(fmt::format("ncclAllReduce failed: {}", library_.explain(status)));
              }});
  }

  // What is queued on `next` from now on waits for what has been queued on `first` so far.
  void hand_over(cudaStream_t first, cudaStream_t next) const {
    check(cudaEventRecord(event_.get(), first), "ordering the streams");
    check(cudaStreamWaitEvent(next, event_.get(), 0), "ordering the streams");
  }

  Nccl library_;
  Owned<cudaStream_t> stream_{nullptr, cudaStreamDestroy};
  Communicator communicator_;
  Array gradients_;
  std::vector<Bucket> buckets_;
  Scratch turn_{DType::boolean, {1}};
  Event event_ = new_event(cudaEventDisableTiming);
};

}  // namespace

// All the ranks take it, or none. NCCL refuses two ranks on one card, for one.
SummingRun sum_with_nccl(const Job& job, float* gradients, int64_t count, int64_t bucket_size) {
  card();
  const Nccl library;
  nccl::UniqueId id{};
  if (!job.on_all_ranks(library.is_whole &&
                        (job.rank != 0 || library.new_id(&id) == nccl::success)))
    return {};
  job.broadcast(&id, sizeof id);
  nccl::Communicator* joined = nullptr;
  const bool has_joined = library.join(&joined, job.ranks, id, job.rank) == nccl::success;
  Communicator communicator(has_joined ? joined : nullptr, library.leave);
  if (!job.on_all_ranks(has_joined)) return {};
  const auto sum = std::make_shared<GradientSum>(
      library, std::move(communicator), dense_array(gradients, DType::f32, {count}), bucket_size);
  return [sum](const std::function<void()>& backward) { sum->sum_after(backward); };
}

}  // namespace clearhead::gpu
