// The most arithmetic that the threads can do: multiply-adds that wait neither for memory nor for
// each other.

constexpr int ceiling_chains = 12;
constexpr int64_t ceiling_rounds = 1 << 19;

// Each returns the operations that it did.
inline double burn_f32() {
  volatile float unforeseeable = 0.5F;
  const Floats factor = unforeseeable;
  Floats sums[ceiling_chains];
  for (Floats& sum : sums) sum = Floats(unforeseeable);
  for (int64_t round = 0; round < ceiling_rounds; ++round) {
#pragma GCC unroll 12
    for (Floats& sum : sums) sum = fma(factor, factor, sum);
  }
  for (const Floats& sum : sums) unforeseeable = sum_of_lanes(sum);
  return 2.0 * ceiling_rounds * ceiling_chains * Floats::lanes;
}

// One instruction multiplies two pairs of bf16 in each lane. Highway does not yet offer it.
inline double burn_bf16() {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  const Floats pairs = 0.5;
  Floats sums[ceiling_chains] = {};
  for (int64_t round = 0; round < ceiling_rounds; ++round) {
#pragma GCC unroll 12
    for (Floats& sum : sums)
      asm volatile("vdpbf16ps %1, %1, %0" : "+v"(sum.raw.raw) : "v"(pairs.raw.raw));
  }
  return 4.0 * ceiling_rounds * ceiling_chains * Floats::lanes;
#else
  return burn_f32();
#endif
}

// Operations a second, with all the threads at work, in the best of a few tries.
inline double multiply_add_ceiling(bool in_bf16) {
  std::vector<double> operations(thread_count());
  double best = 0;
  for (int attempt = 0; attempt < 8; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    parallel_for(std::ssize(operations), ceiling_rounds, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) operations[i] = in_bf16 ? burn_bf16() : burn_f32();
    });
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best =
        std::max(best, std::accumulate(operations.begin(), operations.end(), 0.0) / taken.count());
  }
  return best;
}
