// What a build without CUDA has in place of the back end.
#include "cuda/cuda.hpp"
#include "tensor/backend.hpp"
#include "tensor/error.hpp"

namespace clearhead {

Backend& cuda_backend() {
  throw Failure(
      "this Clearhead was built without CUDA: install the CUDA Toolkit, and configure with "
      "-DCLEARHEAD_CUDA=ON");
}

std::map<std::string, gpu::KernelCost> gpu::profile_kernels(const std::function<void()>& work) {
  work();
  return {};
}

gpu::SummingRun gpu::sum_with_nccl(const Job& /*job*/, float* /*gradients*/, int64_t /*count*/,
                                   int64_t /*bucket_size*/) {
  return {};
}

}  // namespace clearhead
