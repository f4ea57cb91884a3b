// What each launch costs, for profile_kernels.
#pragma once

#include "tensor/kernel_arguments.hpp"

namespace clearhead::gpu {

// The bytes that a kernel moves if it reads or writes each element of an argument once.
double bytes_of(const Array& x);
template <class Other>
double bytes_of(const Other& /*not an array*/) {
  return 0;
}
inline double bytes_of(const SoftmaxRows& rows) {
  return bytes_of(rows.max) + bytes_of(rows.sum) + bytes_of(rows.entropy);
}
inline double bytes_of(const NormInputs& in) {
  return bytes_of(in.x) + bytes_of(in.gain) + bytes_of(in.bias) + bytes_of(in.cos) +
         bytes_of(in.sin);
}
inline double bytes_of(const AttentionInputs& in) {
  return bytes_of(in.q) + bytes_of(in.k) + bytes_of(in.v) + bytes_of(in.mask);
}
inline double bytes_of(const AdamWStep& step) {
  return 7 * bytes_of(step.weights);  // four read, and three written
}

template <class... Arguments>
double total_bytes(const Arguments&... arguments) {
  return (0.0 + ... + bytes_of(arguments));
}

bool profiling();

// What is launched while one lives is charged to the name, if a profile is being taken.
class Charged {
 public:
  Charged(const char* name, double bytes);
  Charged(const Charged&) = delete;
  Charged& operator=(const Charged&) = delete;
  ~Charged();
};

}  // namespace clearhead::gpu
