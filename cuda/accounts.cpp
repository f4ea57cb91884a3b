#include "cuda/accounts.hpp"

#include <deque>

#include "cuda/cuda.hpp"
#include "cuda/runtime.hpp"
#include "tensor/replaced.hpp"

namespace clearhead::gpu {
namespace {

struct Entry {
  const char* name;
  double bytes;
  Event start = new_event(), end = new_event();
};

thread_local std::deque<Entry>* ledger = nullptr;

}  // namespace

double bytes_of(const Array& x) {
  auto bytes = static_cast<double>(x.present() ? size_of(x.dtype) : 0);
  for (int axis = 0; axis < x.rank; ++axis) {
    if (x.strides[axis] != 0) bytes *= static_cast<double>(x.shape[axis]);
  }
  return bytes;
}

bool profiling() { return ledger != nullptr; }

Charged::Charged(const char* name, double bytes) {
  if (!profiling()) return;
  ledger->push_back({name, bytes});
  check(cudaEventRecord(ledger->back().start.get(), card().stream), "timing a kernel");
}

Charged::~Charged() {  // an error here comes up again when the time is read
  if (profiling()) cudaEventRecord(ledger->back().end.get(), card().stream);
}

std::map<std::string, KernelCost> profile_kernels(const std::function<void()>& work) {
  std::deque<Entry> entries;
  const Replaced keeping(ledger, &entries);
  work();
  check(cudaStreamSynchronize(card().stream), "waiting for the card");
  std::map<std::string, KernelCost> costs;
  for (const Entry& entry : entries) {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, entry.start.get(), entry.end.get()),
          "timing a kernel");
    KernelCost& cost = costs[entry.name];
    ++cost.launches;
    cost.bytes += entry.bytes;
    cost.seconds += milliseconds / 1000;
  }
  return costs;
}

}  // namespace clearhead::gpu
