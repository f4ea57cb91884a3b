// FP8 products, by cuBLASLt. It takes them only as Aᵀ · B, with the inner axis dense in both, and
// every size a multiple of 16.
#include "cuda/accounts.hpp"
#include "cuda/backend.hpp"
#include "cuda/cublas_lt.hpp"
#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"
#include "cuda/tuned.hpp"

namespace clearhead::gpu {
namespace {

// A byte for each element, in rows that are padded with zeros.
struct Encoded {
  Encoded(const Fp8Matrix& x, const Array& rows)
      : bytes(DType::boolean, {rows.shape[0], round_up(rows.shape[1], 16)}),
        matrix{bytes.array.data, x.is_e5m2 ? CUDA_R_8F_E5M2 : CUDA_R_8F_E4M3, rows.shape[0],
               bytes.array.shape[1], bytes.array.shape[1]} {
    encode_fp8({rows, x.multiplier, x.scale, x.is_e5m2}, bytes.array);
  }

  Scratch bytes;
  LtMatrix matrix;
};

}  // namespace

bool CudaBackend::can_multiply_fp8(const Fp8Matrix& a, const Array& out) {
  return card().capability >= 89 && a.values.dtype != DType::f64 && a.values.numel() > 0 &&
         out.numel() > 0 && out.shape[0] % 16 == 0 && out.shape[1] % 16 == 0 &&
         is_in_whole_packs(out);
}

// Row-major C = A · B is column-major Cᵀ = Bᵀ · Aᵀ, so our b is cuBLASLt's A.
bool CudaBackend::matmul_fp8(const Fp8Matrix& a, const Fp8Matrix& b, const Array& out) {
  if (!can_multiply_fp8(a, out)) return false;
  const Encoded first(b, b.values.transposed()), second(a, a.values);
  const LtProduct product(CUBLAS_COMPUTE_32F);
  product.set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{CUBLAS_OP_T});
  product.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, b.scale.data);
  product.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, a.scale.data);
  const Charged charged("matmul in fp8", total_bytes(first.bytes.array, second.bytes.array, out));
  product.run(first.matrix, second.matrix, lt_matrix(out));
  return true;
}

}  // namespace clearhead::gpu
