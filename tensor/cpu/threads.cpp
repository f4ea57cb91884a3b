#include "tensor/threads.hpp"

#include "tensor/cpu/openmp.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "tensor/cpu/parallel.hpp"
#include "tensor/cpu/quota.hpp"
#include "tensor/error.hpp"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace clearhead {
namespace {

thread_local bool thread_count_chosen = false;

// Returns the calling thread's earlier setting. Other processors handle subnormals at full speed.
bool flush_on_all_threads([[maybe_unused]] bool flush) {
#ifdef __SSE__
  constexpr unsigned flush_bits = 0x8040;  // flush results to zero, and read inputs as zero
  const unsigned before = _mm_getcsr();
  const unsigned wanted = flush ? before | flush_bits : before & ~flush_bits;
  _mm_setcsr(wanted);  // first, since LLVM's OpenMP undoes what a region does to the caller's
#pragma omp parallel num_threads(thread_count())
  _mm_setcsr(wanted);
  return (before & flush_bits) != 0;
#else
  return false;
#endif
}

}  // namespace

int available_cpus(int processes) {
  const int of_machine =
      std::max(static_cast<int>(std::thread::hardware_concurrency()), omp_get_num_procs());
  return std::clamp(std::min(cpu::cpu_quota().value_or(of_machine), of_machine) / processes, 1,
                    omp_get_num_procs());
}

int thread_count() {
  if (!thread_count_chosen) {
    const bool given = std::getenv("OMP_NUM_THREADS") != nullptr;
    set_thread_count(given ? omp_get_max_threads() : available_cpus());
  }
  return omp_get_max_threads();
}

void set_thread_count(int count) {
  require(count > 0, "set_thread_count: needs at least one thread, not {}", count);
  omp_set_num_threads(count);
  thread_count_chosen = true;
}

// A count that is set inside a parallel region ends with it.
void on_own_threads(int64_t count, const std::function<void(int64_t)>& work) {
  if (count == 1) return work(0);
  constexpr int64_t always_worth_sharing = 1 << 20;
  cpu::parallel_for(count, always_worth_sharing, [&](int64_t first, int64_t last) {
    set_thread_count(1);
    for (int64_t i = first; i < last; ++i) work(i);
  });
}

FlushSubnormals::FlushSubnormals() : was_flushing_(flush_on_all_threads(true)) {}
FlushSubnormals::~FlushSubnormals() { flush_on_all_threads(was_flushing_); }

}  // namespace clearhead
