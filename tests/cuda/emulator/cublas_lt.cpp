// Stands in for cuBLASLt: D = α · scale_A · scale_B · Aᵀ · B + bias, column-major. Only FP8 has
// scales, and the bias has D's type and an element for each of its rows.
#include <cublasLt.h>

#include <vector>

#include "tensor/array.hpp"
#include "tests/cuda/emulator/device.hpp"

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's
struct cublasLtContext {};

struct cublasLtMatrixLayoutOpaque_t {
  cudaDataType type;
  int64_t rows, columns, leading;
};

struct cublasLtMatmulDescOpaque_t {
  bool is_in_f32;
  int32_t op_a = CUBLAS_OP_N;
  const float *a_scale = nullptr, *b_scale = nullptr;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};
// NOLINTEND(readability-identifier-naming)

namespace emulator {
namespace {

struct Matrix : cublasLtMatrixLayoutOpaque_t {
  const void* data;

  bool is_fp8() const { return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2; }
  int64_t element_bytes() const { return is_fp8() ? 1 : type == CUDA_R_16BF ? 2 : 4; }
  bool is_aligned() const {
    return reinterpret_cast<uintptr_t>(data) % 16 == 0 && leading >= rows &&
           leading * element_bytes() % 16 == 0 && rows * element_bytes() % 16 == 0;
  }
  bool is_on_device() const {
    return within_one_block(data, ((columns - 1) * leading + rows) * element_bytes());
  }

  clearhead::Array elements(const void* start) const {
    return {const_cast<void*>(start),
            type == CUDA_R_16BF ? clearhead::DType::bf16 : clearhead::DType::f32};
  }

  // Packed by columns.
  std::vector<float> values() const {
    if (is_fp8()) return decoded();
    std::vector<float> all;
    for (int64_t i = 0; i < rows * columns; ++i)
      all.push_back(elements(data).get<float>(i / rows * leading + i % rows));
    return all;
  }

  // Sign, exponent and fraction. The codes of NaN and ∞ are all read as NaN.
  std::vector<float> decoded() const {
    const int fraction_bits = type == CUDA_R_8F_E4M3 ? 3 : 2,
              bias = type == CUDA_R_8F_E4M3 ? 7 : 15;
    std::vector<float> values;
    for (int64_t i = 0; i < rows * columns; ++i) {
      const int byte = static_cast<const uint8_t*>(data)[i / rows * leading + i % rows],
                size = byte & 127;
      const int exponent = size >> fraction_bits, fraction = size % (1 << fraction_bits);
      const float x =
          std::ldexp(static_cast<float>(fraction + (exponent > 0 ? 1 << fraction_bits : 0)),
                     std::max(exponent, 1) - bias - fraction_bits);
      values.push_back(size >= (type == CUDA_R_8F_E4M3 ? 127 : 124) ? NAN : byte < 128 ? x : -x);
    }
    return values;
  }
};

const char* multiply_and_add(const Matrix& a, const Matrix& b, const Matrix& d, float factor,
                             const void* bias) {
  if (!a.is_on_device() || !b.is_on_device() || !d.is_on_device())
    return "a matrix is not within a block of device memory";
  const std::vector<float> left = a.values(), right = b.values();
  const clearhead::Array out = d.elements(d.data), biases = d.elements(bias);
  for (int64_t j = 0; j < d.columns; ++j) {
    for (int64_t i = 0; i < d.rows; ++i) {
      float sum = 0;
      for (int64_t k = 0; k < a.rows; ++k) sum += left[i * a.rows + k] * right[j * a.rows + k];
      out.set(i + j * d.leading, sum * factor + (bias != nullptr ? biases.get<float>(i) : 0));
    }
  }
  return nullptr;
}

}  // namespace
}  // namespace emulator

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's
cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  static cublasLtContext context;
  *handle = &context;
  return emulator::capturing() ? CUBLAS_STATUS_NOT_INITIALIZED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  *layout = new cublasLtMatrixLayoutOpaque_t{type, static_cast<int64_t>(rows),
                                             static_cast<int64_t>(columns), leading};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  delete layout;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t compute,
                                        cudaDataType scale) {
  *product = new cublasLtMatmulDescOpaque_t{compute != CUBLAS_COMPUTE_64F && scale == CUDA_R_32F};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) {
  delete product;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  const auto set = [&]<class Field>(Field& field) {
    if (bytes != sizeof(Field)) return CUBLAS_STATUS_INVALID_VALUE;
    memcpy(&field, value, bytes);
    return CUBLAS_STATUS_SUCCESS;
  };
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSA) return set(product->op_a);
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) return set(product->epilogue);
  if (attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return set(product->bias);
  return set(attribute == CUBLASLT_MATMUL_DESC_A_SCALE_POINTER ? product->a_scale
                                                               : product->b_scale);
}

// The scales are in device memory, and are read when the product runs.
cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t product,
                              const void* alpha, const void* a_data,
                              cublasLtMatrixLayout_t a_layout, const void* b_data,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* /*c*/,
                              cublasLtMatrixLayout_t /*c_layout*/, void* d_data,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* /*algorithm*/, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  using emulator::within_one_block;
  const emulator::Matrix a = {*a_layout, a_data}, b = {*b_layout, b_data}, d = {*d_layout, d_data};
  const bool has_scales =
      within_one_block(product->a_scale, 4) && within_one_block(product->b_scale, 4);
  const void* bias = product->epilogue == CUBLASLT_EPILOGUE_BIAS ? product->bias : nullptr;
  const emulator::Matrix biases = {{d.type, d.rows, 1, d.rows}, bias};
  if (a.rows != b.rows || a.columns != d.rows || b.columns != d.columns ||
      !within_one_block(workspace, workspace_bytes) || has_scales != a.is_fp8() ||
      (product->epilogue == CUBLASLT_EPILOGUE_BIAS && !biases.is_on_device()))
    return CUBLAS_STATUS_INVALID_VALUE;
  const bool has_fp8_types = a.is_fp8() && b.is_fp8() && emulator::settings().capability >= 89 &&
                             (a.type == CUDA_R_8F_E4M3 || b.type == CUDA_R_8F_E4M3);
  const bool has_types = (has_fp8_types || (a.type == d.type && b.type == d.type)) &&
                         (d.type == CUDA_R_16BF || d.type == CUDA_R_32F) && product->is_in_f32;
  if (!has_types || product->op_a != CUBLAS_OP_T || !a.is_aligned() || !b.is_aligned() ||
      !d.is_aligned() || !biases.is_aligned() || *static_cast<const float*>(beta) != 0)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  ++emulator::observed().launches;
  const auto task = [a, b, d, bias, scales = *product, factor = *static_cast<const float*>(alpha)] {
    return multiply_and_add(a, b, d,
                            a.is_fp8() ? factor * *scales.a_scale * *scales.b_scale : factor, bias);
  };
  return emulator::enqueue(stream, task) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                        : CUBLAS_STATUS_EXECUTION_FAILED;
}
// NOLINTEND(readability-identifier-naming)
