#include "cuda/cublas_lt.hpp"

#include "cuda/runtime.hpp"

namespace clearhead::gpu {
namespace {

cublasLtHandle_t open_cublas_lt() {
  cublasLtHandle_t handle = nullptr;
  CALL_CUBLAS(cublasLtCreate, &handle);
  return handle;
}

std::shared_ptr<cublasLtMatrixLayoutOpaque_t> layout_of(const LtMatrix& x) {
  cublasLtMatrixLayout_t layout = nullptr;
  CALL_CUBLAS(cublasLtMatrixLayoutCreate, &layout, x.type, x.columns, x.rows, x.pitch);
  return {layout, FIND_IN_CUBLAS(cublasLtMatrixLayoutDestroy)};
}

}  // namespace

LtProduct::LtProduct(cublasComputeType_t compute) {
  cublasLtMatmulDesc_t made = nullptr;
  CALL_CUBLAS(cublasLtMatmulDescCreate, &made, compute, CUDA_R_32F);
  description_ = {made, FIND_IN_CUBLAS(cublasLtMatmulDescDestroy)};
}

void LtProduct::run(const LtMatrix& a, const LtMatrix& b, const LtMatrix& d) const {
  static auto* const handle = open_cublas_lt();
  const auto first = layout_of(a), second = layout_of(b), result = layout_of(d);
  const float alpha = 1, beta = 0;
  const cublasLtMatmulAlgo_t* its_own_choice = nullptr;
  CALL_CUBLAS(cublasLtMatmul, handle, description_.get(), &alpha, a.data, first.get(), b.data,
              second.get(), &beta, d.data, result.get(), d.data, result.get(), its_own_choice,
              cublas_workspace().memory, cublas_workspace().bytes, card().stream);
}

}  // namespace clearhead::gpu
