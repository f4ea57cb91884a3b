// Four instructions of sm_80 that CUDA C++ has no words for. The emulator has its own of each.
#pragma once

#include <cuda_runtime.h>

// For older cards the kernels that use them have no bodies.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
#define CLEARHEAD_BF16_TENSOR_CORES
#endif

#if defined(__CUDACC__) && defined(CLEARHEAD_BF16_TENSOR_CORES)
namespace ptx {

__device__ inline unsigned in_shared_memory(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// Starts to fill 16 bytes of shared memory: `bytes` of them from global memory, and the rest with
// zeros. The thread goes on meanwhile, and the data passes through no register.
__device__ inline void copy_async(void* to, const void* from, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(in_shared_memory(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes)
               : "memory");
}

// Until this thread's own copies have arrived.
__device__ inline void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// The warp loads four 8 × 8 matrices of bf16. Lane 8i + r points at row r of matrix i. Lane 4g + t
// receives columns 2t and 2t + 1 of row g of each matrix, or of its transpose.
__device__ inline uint4 load_matrices(const void* row, bool transposed) {
  uint4 m;
  if (transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                 : "r"(in_shared_memory(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                 : "r"(in_shared_memory(row))
                 : "memory");
  }
  return m;
}

// The warp does C += A · B, for A 16 × 16 and B 16 × 8. Lane 4g + t holds pairs of neighbours:
//   a.x = A[g][2t…]   a.y = A[g + 8][2t…]   a.z = A[g][2t + 8…]   a.w = A[g + 8][2t + 8…]
//   b0 = B[2t…][g]    b1 = B[2t + 8…][g]    c0, c1 = C[g][2t…]    c2, c3 = C[g + 8][2t…]
__device__ inline void multiply_add(uint4 a, unsigned b0, unsigned b1, float& c0, float& c1,
                                    float& c2, float& c3) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}

}  // namespace ptx
#endif
