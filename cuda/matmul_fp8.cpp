// FP8 products, by cuBLASLt. It takes them only as Aᵀ · B, with the inner axis dense in both, and
// every size a multiple of 16.
#include <cublasLt.h>

#include "cuda/accounts.hpp"
#include "cuda/backend.hpp"
#include "cuda/cublas.hpp"
#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"
#include "cuda/tuned.hpp"

namespace clearhead::gpu {
namespace {

template <class Handle>
using Described = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

template <class Handle>
Described<Handle> owning(Handle handle, const char* destroyer) {
  return {handle, reinterpret_cast<cublasStatus_t (*)(Handle)>(find_in_cublas(destroyer))};
}

// Of a row-major matrix, which cuBLASLt sees as its transpose.
Described<cublasLtMatrixLayout_t> layout_of(cudaDataType type, int64_t rows, int64_t columns,
                                            int64_t pitch) {
  cublasLtMatrixLayout_t layout = nullptr;
  CALL_CUBLAS(cublasLtMatrixLayoutCreate, &layout, type, columns, rows, pitch);
  return owning(layout, "cublasLtMatrixLayoutDestroy");
}

// A byte for each element, in rows that are padded with zeros.
struct Encoded {
  Encoded(const Fp8Matrix& matrix, const Array& rows)
      : bytes(DType::boolean, {rows.shape[0], round_up(rows.shape[1], 16)}),
        layout(layout_of(matrix.is_e5m2 ? CUDA_R_8F_E5M2 : CUDA_R_8F_E4M3, rows.shape[0],
                         bytes.array.shape[1], bytes.array.shape[1])) {
    encode_fp8({rows, matrix.multiplier, matrix.scale, matrix.is_e5m2}, bytes.array);
  }

  Scratch bytes;
  Described<cublasLtMatrixLayout_t> layout;
};

cublasLtHandle_t open_cublas_lt() {
  cublasLtHandle_t handle = nullptr;
  CALL_CUBLAS(cublasLtCreate, &handle);
  return handle;
}

}  // namespace

bool CudaBackend::can_multiply_fp8(const Fp8Matrix& a, const Array& out) {
  return card().capability >= 89 && a.values.dtype != DType::f64 && a.values.numel() > 0 &&
         out.numel() > 0 && out.shape[0] % 16 == 0 && out.shape[1] % 16 == 0 &&
         is_in_whole_packs(out);
}

// Row-major C = A · B is column-major Cᵀ = Bᵀ · Aᵀ, so our b is cuBLASLt's A.
bool CudaBackend::matmul_fp8(const Fp8Matrix& a, const Fp8Matrix& b, const Array& out) {
  if (!can_multiply_fp8(a, out)) return false;
  static auto* const handle = open_cublas_lt();
  const Encoded first(b, b.values.transposed()), second(a, a.values);
  cublasLtMatmulDesc_t made = nullptr;
  CALL_CUBLAS(cublasLtMatmulDescCreate, &made, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  const auto product = owning(made, "cublasLtMatmulDescDestroy");
  const auto set = [&]<class Value>(cublasLtMatmulDescAttributes_t attribute, Value value) {
    CALL_CUBLAS(cublasLtMatmulDescSetAttribute, product.get(), attribute, &value, sizeof(Value));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{CUBLAS_OP_T});
  set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, b.scale.data);
  set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, a.scale.data);
  const auto result = layout_of(cublas_type(out.dtype), out.shape[0], out.shape[1], out.strides[0]);
  const float alpha = 1, beta = 0;
  const Charged charged("matmul in fp8", total_bytes(first.bytes.array, second.bytes.array, out));
  const cublasLtMatmulAlgo_t* its_own_choice = nullptr;
  CALL_CUBLAS(cublasLtMatmul, handle, product.get(), &alpha, first.bytes.array.data,
              first.layout.get(), second.bytes.array.data, second.layout.get(), &beta, out.data,
              result.get(), out.data, result.get(), its_own_choice, cublas_workspace().memory,
              cublas_workspace().bytes, card().stream);
  return true;
}

}  // namespace clearhead::gpu
