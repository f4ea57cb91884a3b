// cuBLAS and cuBLASLt are loaded on first use: linking them would cost every run, even one on the
// CPU, the time and memory to map half a gigabyte.
#pragma once

#include <cublas_v2.h>

#include "tensor/dtype.hpp"

namespace clearhead::gpu {

void* find_in_cublas(const char* name);
void check_cublas(cublasStatus_t status, const char* name);

// A function of the loaded library, with the types that the header declares for it.
#define FIND_IN_CUBLAS(function) (reinterpret_cast<decltype(function)*>(find_in_cublas(#function)))
#define CALL_CUBLAS(function, ...) check_cublas(FIND_IN_CUBLAS(function)(__VA_ARGS__), #function)

// With a workspace of ours, neither allocates anything while a step is recorded.
struct Workspace {
  void* memory;
  size_t bytes;
};
const Workspace& cublas_workspace();

inline cudaDataType cublas_type(DType dtype) {
  if (dtype == DType::bf16) return CUDA_R_16BF;
  return dtype == DType::f32 ? CUDA_R_32F : CUDA_R_64F;
}

cublasComputeType_t compute_type(DType dtype);

}  // namespace clearhead::gpu
