// cuBLASLt is cuBLAS with more to say about a product: FP8 and its scales, or a bias to add.
#pragma once

#include <cublasLt.h>

#include <memory>

#include "cuda/cublas.hpp"
#include "tensor/array.hpp"

namespace clearhead::gpu {

// Row-major, which cuBLASLt sees as its transpose.
struct LtMatrix {
  void* data;
  cudaDataType type;
  int64_t rows, columns, pitch;
};

inline LtMatrix lt_matrix(const Array& x) {
  return {x.data, cublas_type(x.dtype), x.shape[0], x.shape[1], x.strides[0]};
}

// D = op(A) · op(B), in cuBLASLt's column-major terms, and whatever else is set.
class LtProduct {
 public:
  explicit LtProduct(cublasComputeType_t compute);

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, Value value) const {
    CALL_CUBLAS(cublasLtMatmulDescSetAttribute, description_.get(), attribute, &value,
                sizeof(Value));
  }

  void run(const LtMatrix& a, const LtMatrix& b, const LtMatrix& d) const;

 private:
  std::shared_ptr<cublasLtMatmulDescOpaque_t> description_;
};

}  // namespace clearhead::gpu
