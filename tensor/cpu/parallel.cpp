#include "tensor/cpu/parallel.hpp"

#include "tensor/cpu/openmp.hpp"

#include <algorithm>
#include <exception>

#include "tensor/threads.hpp"

namespace clearhead::cpu {

void parallel_for(int64_t count, int64_t elements_per_task,
                  const std::function<void(int64_t, int64_t)>& work) {
  constexpr int64_t fewest_worth_sharing = 8192;
  if (count == 0) return;
  std::exception_ptr failure;  // which must not leave a parallel region by itself
  const auto attempt = [&](int64_t first, int64_t last) {
    try {
      work(first, last);
    } catch (...) {
#pragma omp critical(clearhead_failure)
      failure = std::current_exception();
    }
  };
  if (count == 1 || count * elements_per_task < fewest_worth_sharing || thread_count() == 1) {
    attempt(0, count);
  } else {
#pragma omp parallel
    {
      const int64_t first = count * omp_get_thread_num() / omp_get_num_threads();
      const int64_t last = count * (omp_get_thread_num() + 1) / omp_get_num_threads();
      if (first < last) attempt(first, last);
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void parallel_rows(const Array& x, const std::function<void(const Block&)>& work) {
  parallel_for(x.rows(), x.columns(), [&](int64_t first, int64_t last) {
    work({first, last - first, 0, x.columns()});
  });
}

void parallel_blocks(const Array& x, const std::function<void(const Block&)>& work) {
  constexpr int64_t widest = 4096;
  if (x.numel() == 0) return;
  if (x.columns() <= widest) return parallel_rows(x, work);
  const int64_t per_row = (x.columns() + widest - 1) / widest;
  parallel_for(x.rows() * per_row, widest, [&](int64_t first, int64_t last) {
    for (int64_t block = first; block < last; ++block) {
      const int64_t column = block % per_row * widest;
      work({block / per_row, 1, column, std::min(widest, x.columns() - column)});
    }
  });
}

}  // namespace clearhead::cpu
