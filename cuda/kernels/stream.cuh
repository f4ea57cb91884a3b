// A Row decides everything as it runs: its dtype, its stride, whether a pack is whole and aligned.
// A kernel that does little to each byte then spends longer deciding than memory takes to deliver.
// Here all that is settled before the launch, and an index has 32 bits.
#pragma once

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

// An absent array is no obstacle.
inline bool can_stream(const Array& x) {
  if (!x.present()) return true;
  bool fits = (x.dtype == DType::f32 || x.dtype == DType::bf16) && is_in_whole_packs(x) &&
              x.numel() <= UINT32_MAX;
  for (int axis = 0; axis < x.rank; ++axis)
    fits &= 0 <= x.strides[axis] && x.strides[axis] <= UINT32_MAX;
  return fits;
}

// Calls `body` with a value of the type that f32 or bf16 is stored as.
template <class Body>
void as_stored(DType dtype, const Body& body) {
  dtype == DType::bf16 ? body(BFloat16{}) : body(float{});
}

}  // namespace clearhead::gpu
