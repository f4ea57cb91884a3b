// A linear layer with a bias. cuBLASLt adds it as it writes the product, which spares a pass.
#include <algorithm>
#include <array>

#include "cuda/accounts.hpp"
#include "cuda/cublas_lt.hpp"
#include "cuda/runtime.hpp"
#include "cuda/tuned.hpp"

namespace clearhead::gpu {

// b must be a weight's transpose, as `linear` gives it.
bool can_add_bias(const Array& a, const Array& b, const Array& bias, const Array& out) {
  const auto is_dense = [&](const Array& x) {
    return x.dtype == out.dtype && x.numel() > 0 && is_in_whole_packs(x) &&
           (x.rank == 1 || x.strides[0] >= x.shape[1]);
  };
  return arithmetic_dtype(out.dtype) == DType::f32 &&
         std::ranges::all_of(std::array{a, b.transposed(), bias, out}, is_dense);
}

// Row-major y = x · Wᵀ is column-major yᵀ = W · xᵀ, whose rows are the bias's channels.
void matmul_with_bias(const Array& a, const Array& b, const Array& bias, const Array& out) {
  const LtProduct product(compute_type(out.dtype));
  product.set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{CUBLAS_OP_T});
  product.set(CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t{CUBLASLT_EPILOGUE_BIAS});
  product.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data);
  const Charged charged("matmul with a bias", total_bytes(a, b, bias, out));
  product.run(lt_matrix(b.transposed()), lt_matrix(a), lt_matrix(out));
}

}  // namespace clearhead::gpu
