// What translated PTX is written in: its types, and the instructions that C++ has no operator for.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "tensor/dtype.hpp"
#include "tests/cuda/emulator/device.hpp"

namespace emulator::translated {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using s8 = int8_t;
using s16 = int16_t;
using s32 = int32_t;
using s64 = int64_t;

// Under the name that the host's compiler gives the same kernel.
struct Registered {
  Registered(const char* name, Translated kernel);
};

// Integers are cut or extended. Between an integer and a float, the bits stay as they are.
template <class To, class From>
[[gnu::always_inline]] inline To as(From x) {
  if constexpr (std::is_integral_v<To> == std::is_integral_v<From>) {
    return static_cast<To>(x);
  } else if constexpr (std::is_integral_v<From>) {
    return __builtin_bit_cast(To, static_cast<std::conditional_t<sizeof(To) == 4, u32, u64>>(x));
  } else {
    return static_cast<To>(__builtin_bit_cast(std::conditional_t<sizeof(From) == 4, u32, u64>, x));
  }
}

// An address in shared memory is an offset. All others are the host's own.
inline u64 in_shared(u64 offset) { return reinterpret_cast<u64>(shared_window()) + offset; }

template <class T, int Count>
[[gnu::noinline]] T* aligned(u64 address) {
  if (address % (sizeof(T) * Count) != 0) fault("a load or a store is not aligned");
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline u32 shuffle(u32 value, u32 bits, u32 clamp, u32 lanes) {
  if (clamp != 31) fault("only shuffles across a whole warp are translated");
  return __shfl_xor_sync(lanes, value, static_cast<int>(bits));
}

template <class T>
T quotient(T a, T b) {
  return std::is_integral_v<T> && b == 0 ? T(-1) : a / b;  // a card does not trap
}

template <class T>
T high_half(T a, T b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;
  return static_cast<T>(Wide{a} * b >> 8 * sizeof(T));
}

// These two skip a NaN.
template <class T>
T least(T a, T b) {
  return b < a || std::isnan(a) ? b : a;
}

template <class T>
T greatest(T a, T b) {
  return b > a || std::isnan(a) ? b : a;
}

inline bool inverted(bool x) { return !x; }
template <class T>
T inverted(T x) {
  return ~x;
}

// A shift may be longer than the number.
template <class T>
T shl(T x, u32 count) {
  return count < 8 * sizeof(T) ? x << count : 0;
}

template <class T>
T shr(T x, u32 count) {
  return count < 8 * sizeof(T) ? x >> count : x >> (8 * sizeof(T) - 1) >> 1;
}

template <class T>
T with_bits(T field, T into, u32 first, u32 count) {
  const T mask = shl<T>(shl<T>(1, count) - 1, first);
  return (into & ~mask) | (shl(field, first) & mask);
}

inline u32 reversed(u32 x) {
  u32 result = 0;
  for (int bit = 0; bit < 32; ++bit) result = result << 1 | (x >> bit & 1);
  return result;
}

inline float fma_rounded_down(float a, float b, float c) {
  const long double exact = static_cast<long double>(a) * b + c;
  const auto nearest = static_cast<float>(exact);
  return nearest > exact ? std::nextafter(nearest, -INFINITY) : nearest;
}

inline float saturated(float x) { return std::isnan(x) ? 0 : std::clamp(x, 0.0F, 1.0F); }

template <class T>
T clamped(long double x) {
  return std::isnan(x) ? 0
                       : static_cast<T>(std::clamp<long double>(x, std::numeric_limits<T>::min(),
                                                                std::numeric_limits<T>::max()));
}

inline u32 two_bf16(float high, float low) {
  return u32{clearhead::to_bfloat16(high).bits} << 16 | clearhead::to_bfloat16(low).bits;
}

}  // namespace emulator::translated
