// Element types and devices. Plain C++ that nvcc compiles too.
#pragma once

#include <cstdint>
#include <cstring>

// Marks a function that both the host and CUDA kernels call.
#ifdef __CUDACC__
#define CLEARHEAD_PORTABLE __host__ __device__ inline
#else
#define CLEARHEAD_PORTABLE inline
#endif

namespace clearhead {

using std::int64_t;
using std::uint64_t;

enum class Device : std::uint8_t { cpu, cuda };

// In order of promotion: mixing two dtypes gives the later one.
enum class DType : std::uint8_t { boolean, i64, bf16, f32, f64 };

CLEARHEAD_PORTABLE bool is_floating(DType dtype) { return dtype >= DType::bf16; }

CLEARHEAD_PORTABLE DType promote(DType a, DType b) { return a < b ? b : a; }

// The dtype that kernels compute in: bf16 and bool are only ways to store a value.
CLEARHEAD_PORTABLE DType arithmetic_dtype(DType dtype) {
  return promote(dtype, is_floating(dtype) ? DType::f32 : DType::i64);
}

CLEARHEAD_PORTABLE int64_t size_of(DType dtype) {
  switch (dtype) {
    case DType::boolean: return 1;
    case DType::bf16: return 2;
    case DType::f32: return 4;
    case DType::i64:
    case DType::f64: break;
  }
  return 8;
}

// The upper half of an f32: the same range, with 8 bits of precision instead of 24.
struct BFloat16 {
  std::uint16_t bits;
};

CLEARHEAD_PORTABLE float to_float(BFloat16 x) {
  const std::uint32_t bits = static_cast<std::uint32_t>(x.bits) << 16;
  float result = 0;
  memcpy(&result, &bits, sizeof result);
  return result;
}

// Rounds to nearest, ties to even. A NaN is set apart, or the carry could turn it into a number.
CLEARHEAD_PORTABLE BFloat16 to_bfloat16(float x) {
  std::uint32_t bits = 0;
  memcpy(&bits, &x, sizeof bits);
  const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  const std::uint32_t rounded = bits + 0x7FFFU + ((bits >> 16) & 1U);
  return {static_cast<std::uint16_t>(is_nan ? 0x7FC0U : rounded >> 16)};
}

inline const char* name_of(DType dtype) {
  switch (dtype) {
    case DType::boolean: return "bool";
    case DType::i64: return "i64";
    case DType::bf16: return "bf16";
    case DType::f32: return "f32";
    case DType::f64: break;
  }
  return "f64";
}

inline const char* name_of(Device device) { return device == Device::cpu ? "cpu" : "cuda"; }

}  // namespace clearhead
