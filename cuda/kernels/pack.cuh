// Most kernels here wait for memory, not arithmetic, and memory is fastest 16 bytes at a time.
// So a thread works on a Pack of neighbouring elements, which it keeps in registers.
#pragma once

#include <cuda_bf16.h>

#include <type_traits>

#include "cuda/kernels/formulas.cuh"
#include "cuda/kernels/launch.cuh"

namespace clearhead::gpu {

template <class T>
constexpr DType dtype_of = std::is_same_v<T, float>    ? DType::f32
                           : std::is_same_v<T, double> ? DType::f64
                                                       : DType::i64;

// 16 bytes of the narrowest dtype that is computed in T: 8 of bf16, or 2 of f64 or i64.
template <class T>
constexpr int pack_size = sizeof(T) == 4 ? 8 : 2;

template <class T, int Size = pack_size<T>>
struct alignas(16) Pack {
  T values[Size];

  Pack() = default;
  // Implicit, so that a number can stand in a formula beside packs.
  __device__ Pack(T value) : Pack(of([value](int /*i*/) { return value; })) {}

  // Unrolled, because registers cannot be indexed by a variable.
  template <class ValueAt>
  __device__ static Pack of(const ValueAt& value_at) {
    Pack pack;
#pragma unroll
    for (int i = 0; i < Size; ++i) pack.values[i] = value_at(i);
    return pack;
  }

  __device__ T operator[](int i) const { return values[i]; }

  __device__ T sum() const {
    T total = values[0];
#pragma unroll
    for (int i = 1; i < Size; ++i) total += values[i];
    return total;
  }

  // Skips NaN. In a softmax it still reaches the sum.
  __device__ T largest() const {
    T result = values[0];
#pragma unroll
    for (int i = 1; i < Size; ++i) result = std::fmax(result, values[i]);
    return result;
  }

  __device__ friend Pack operator+(const Pack& a, const Pack& b) {
    return of([&](int i) { return a[i] + b[i]; });
  }
  __device__ friend Pack operator-(const Pack& a, const Pack& b) {
    return of([&](int i) { return a[i] - b[i]; });
  }
  __device__ friend Pack operator*(const Pack& a, const Pack& b) {
    return of([&](int i) { return a[i] * b[i]; });
  }
};

// Eight bf16, two to a word. Each is the upper half of the f32 with the same value.
__device__ inline Pack<float> from_bf16(uint4 packed) {
  const unsigned words[] = {packed.x, packed.y, packed.z, packed.w};
  return Pack<float>::of([&](int i) {
    return __uint_as_float(i % 2 == 0 ? words[i / 2] << 16 : words[i / 2] & 0xFFFF0000U);
  });
}

__device__ inline uint4 to_bf16(const Pack<float>& pack) {
  const auto word = [&](int i) {
    const __nv_bfloat162_raw pair = __floats2bfloat162_rn(pack[i], pack[i + 1]);
    return unsigned{pair.x} | unsigned{pair.y} << 16;
  };
  return {word(0), word(2), word(4), word(6)};
}

// A run of elements in device memory, of any dtype and stride.
struct Row {
  void* data;
  int64_t stride, size;
  DType dtype;

  __device__ bool present() const { return data != nullptr; }

  __device__ Row part(int64_t first, int64_t count) const {
    return {elements().address(first * stride), stride, count, dtype};
  }

  template <class T>
  __device__ T get(int64_t i) const {
    return elements().get<T>(i * stride);
  }

  template <class T>
  __device__ void set(int64_t i, T value) const {
    elements().set(i * stride, value);
  }

  // Past the end of the row, loads give `padding` and stores do nothing.
  template <class T>
  __device__ Pack<T> load(int64_t first, T padding = 0) const {
    if (auto* pack = aligned<Pack<T>, T>(first, dtype_of<T>)) return *pack;
    if constexpr (std::is_same_v<T, float>) {
      if (auto* packed = aligned<uint4, T>(first, DType::bf16)) return from_bf16(*packed);
    }
    return load_singly(*this, first, padding);
  }

  template <class T>
  __device__ void store(int64_t first, const Pack<T>& values) const {
    if (auto* pack = aligned<Pack<T>, T>(first, dtype_of<T>)) {
      *pack = values;
      return;
    }
    if constexpr (std::is_same_v<T, float>) {
      if (auto* packed = aligned<uint4, T>(first, DType::bf16)) {
        *packed = to_bf16(values);
        return;
      }
    }
    store_singly(*this, first, values);
  }

 private:
  __device__ Array elements() const { return {.data = data, .dtype = dtype}; }

  // Where a whole pack lies, if it is stored as `stored` and can move 16 bytes at a time.
  template <class Bytes, class T>
  __device__ Bytes* aligned(int64_t first, DType stored) const {
    if (dtype != stored || stride != 1 || size < first + pack_size<T>) return nullptr;
    void* address = static_cast<char*>(data) + first * size_of(stored);
    return reinterpret_cast<uintptr_t>(address) % 16 == 0 ? static_cast<Bytes*>(address) : nullptr;
  }

  // Not inlined: one copy of the slow path serves every kernel.
  template <class T>
  __device__ __noinline__ static Pack<T> load_singly(Row row, int64_t first, T padding) {
    return Pack<T>::of(
        [&](int i) { return first + i < row.size ? row.get<T>(first + i) : padding; });
  }

  template <class T>
  __device__ __noinline__ static void store_singly(Row row, int64_t first, Pack<T> values) {
#pragma unroll
    for (int i = 0; i < pack_size<T>; ++i) {
      if (first + i < row.size) row.set(first + i, values[i]);
    }
  }
};

__device__ inline Row row_of(const Array& x, int64_t row) {
  return {x.address(x.row_offset(row)), x.column_stride(), x.columns(), x.dtype};
}

// Row [i, j, k] of an array with four axes.
__device__ inline Row row_of(const Array& x, int64_t i, int64_t j, int64_t k) {
  const int64_t offset = i * x.strides[0] + j * x.strides[1] + k * x.strides[2];
  return {x.address(offset), x.strides[3], x.shape[3], x.dtype};
}

// For kernels that give each thread one pack of arrays that share a shape: where this thread's is.
template <class T>
struct MyPack {
  int64_t row, column;
  bool exists;

  __device__ explicit MyPack(const Array& x) {
    const int64_t packs_per_row = divide_up(x.columns(), pack_size<T>);
    row = thread_number() / packs_per_row;
    column = thread_number() % packs_per_row * pack_size<T>;
    exists = row < x.rows();
  }

  __device__ Pack<T> load(const Array& x) const { return row_of(x, row).load<T>(column); }

  __device__ void store(const Array& x, const Pack<T>& values) const {
    row_of(x, row).store(column, values);
  }
};

template <class T>
Grid one_thread_per_pack(const Array& x) {
  return one_thread_each(x.rows() * divide_up(x.columns(), pack_size<T>));
}

}  // namespace clearhead::gpu
