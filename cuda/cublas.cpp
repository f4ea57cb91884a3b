#include "cuda/cublas.hpp"

#include <dlfcn.h>

#include "cuda/cuda.hpp"
#include "cuda/runtime.hpp"
#include "tensor/error.hpp"

namespace clearhead::gpu {
namespace {

// The copy that this build was made with, or else any that has the calls that we make.
void* load_cublas() {
  for (const char* name : {CLEARHEAD_CUBLAS_PATH, "libcublas.so.13", "libcublas.so.12"}) {
    if (void* library = dlopen(name, RTLD_NOW)) return library;
  }
  throw Failure(fmt::format("cannot load cuBLAS 12 or 13: {}", dlerror()));
}

}  // namespace

// cuBLAS depends on cuBLASLt, so dlsym searches both.
void* find_in_cublas(const char* name) {
  static void* const library = load_cublas();
  void* function = dlsym(library, name);
  if (function == nullptr) throw Failure(fmt::format("this cuBLAS has no {}", name));
  return function;
}

void check_cublas(cublasStatus_t status, const char* name) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  auto* const explain = FIND_IN_CUBLAS(cublasGetStatusString);
  throw Failure(fmt::format("{} failed: {}", name, explain(status)));
}

const Workspace& cublas_workspace() {
  static const Workspace workspace = [] {
    Workspace made = {nullptr, (card().capability >= 90 ? 32UL : 4UL) << 20};
    check(cudaMalloc(&made.memory, made.bytes), "allocating the workspace of cuBLAS");
    return made;
  }();
  return workspace;
}

cublasComputeType_t compute_type(DType dtype) {
  if (dtype == DType::f64) return CUBLAS_COMPUTE_64F;
  return dtype == DType::f32 && tf32() ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

}  // namespace clearhead::gpu
