// A Row decides everything as it runs: its dtype, its stride, whether a pack is whole and aligned.
// A kernel that does little to each byte then spends longer deciding than memory takes to deliver.
// Here all that is settled before the launch, and an index has 32 bits.
#pragma once

#include <bit>

#include "cuda/kernels/pack.cuh"

namespace clearhead::gpu {

__device__ inline Pack<float> load_pack(const float* from) {
  return *reinterpret_cast<const Pack<float>*>(from);
}
__device__ inline Pack<float> load_pack(const BFloat16* from) {
  return from_bf16(*reinterpret_cast<const uint4*>(from));
}
__device__ inline void store_pack(float* to, const Pack<float>& values) {
  *reinterpret_cast<Pack<float>*>(to) = values;
}
__device__ inline void store_pack(BFloat16* to, const Pack<float>& values) {
  *reinterpret_cast<uint4*>(to) = to_bf16(values);
}

// A card has no instruction that divides, so n / d becomes (n · ⌈2ˢ / d⌉) / 2ˢ. With 2ˢ ≥ 2³¹ · d,
// what the ceiling adds is under 1 / d for any n under 2³¹, and so the result is exact.
struct Divisor {
  explicit Divisor(int64_t d)
      : value(static_cast<unsigned>(d)),
        shift(31 + std::bit_width(value - 1)),
        multiplier(static_cast<unsigned>(((uint64_t{1} << shift) + value - 1) / value)) {}

  __device__ friend unsigned operator/(unsigned n, const Divisor& d) {
    return static_cast<unsigned>(uint64_t{n} * d.multiplier >> d.shift);
  }
  __device__ friend unsigned operator%(unsigned n, const Divisor& d) { return n - n / d * d.value; }

  unsigned value, shift, multiplier;
};

// An absent array is no obstacle.
inline bool can_stream(const Array& x) {
  if (!x.present()) return true;
  bool fits = (x.dtype == DType::f32 || x.dtype == DType::bf16) && is_in_whole_packs(x) &&
              x.numel() <= UINT32_MAX;
  int64_t last = 0;
  for (int axis = 0; axis < x.rank; ++axis) {
    fits &= x.strides[axis] >= 0;
    last += (x.shape[axis] - 1) * x.strides[axis];
  }
  return fits && last <= UINT32_MAX;
}

// Calls `body` with a value of the type that f32 or bf16 is stored as.
template <class Body>
void as_stored(DType dtype, const Body& body) {
  dtype == DType::bf16 ? body(BFloat16{}) : body(float{});
}

}  // namespace clearhead::gpu
