#include "tensor/create.hpp"

#include <cmath>
#include <numbers>

#include "tensor/raw.hpp"

namespace clearhead {
namespace {

template <class ValueAt>
Tensor tabulate(const Shape& shape, DType dtype, const ValueAt& value_at) {
  Tensor result = empty(shape, dtype);
  const Array out = result;
  const int64_t count = result.numel();
  for (int64_t i = 0; i < count; ++i) out.set(i, value_at(i));
  return result;
}

template <class Values>
Tensor from_values(const Values& values, const Shape& shape, DType dtype, Device device) {
  require(std::ssize(values) == shape.numel(), "tensor: the shape {} takes {} values, not {}",
          shape, shape.numel(), values.size());
  return raw::to_device(tabulate(shape, dtype, [&](int64_t i) { return values[i]; }), device);
}

// RandomKey::uniform, with 29 more bits below its own.
double fine_uniform(RandomKey key, int64_t index) {
  return static_cast<double>(key.bits(index) >> 11) * 0x1p-53;
}

}  // namespace

Tensor empty(const Shape& shape, DType dtype, Device device) { return {shape, dtype, device}; }

Tensor full(const Shape& shape, double value, DType dtype, Device device) {
  Tensor result = empty(shape, dtype, device);
  backend(device).fill(value, result);
  return result;
}

Tensor zeros(const Shape& shape, DType dtype, Device device) {
  return full(shape, 0, dtype, device);
}

Tensor ones(const Shape& shape, DType dtype, Device device) {
  return full(shape, 1, dtype, device);
}

Tensor empty_like(const Tensor& x) { return empty(x.shape(), x.dtype(), x.device()); }
Tensor zeros_like(const Tensor& x) { return zeros(x.shape(), x.dtype(), x.device()); }
Tensor ones_like(const Tensor& x) { return ones(x.shape(), x.dtype(), x.device()); }

Tensor tensor(const std::vector<double>& values, const Shape& shape, DType dtype, Device device) {
  return from_values(values, shape, dtype, device);
}

Tensor index_tensor(std::span<const int64_t> values, const Shape& shape, Device device) {
  return from_values(values, shape, DType::i64, device);
}

Tensor arange(int64_t count, DType dtype, Device device) {
  Tensor result = empty({count}, dtype, device);
  backend(device).iota(result);
  return result;
}

Tensor rand(const Shape& shape, DType dtype, RandomKey key) {
  require(is_floating(dtype), "rand: needs a floating-point dtype, not {}", dtype);
  if (dtype == DType::f64)
    return tabulate(shape, dtype, [&](int64_t i) { return fine_uniform(key, i); });
  // bf16 has 8 bits: rounding the other 16 to nearest could reach 1.
  const float steps = dtype == DType::bf16 ? 0x1p8F : 0x1p24F;
  return tabulate(shape, dtype,
                  [&](int64_t i) { return std::floor(key.uniform(i) * steps) / steps; });
}

// Box–Muller: for uniform u and v, √(−2 ln u) · cos(2πv) is a standard normal.
Tensor randn(const Shape& shape, DType dtype, RandomKey key) {
  require(is_floating(dtype), "randn: needs a floating-point dtype, not {}", dtype);
  const auto normal = []<class Real>(Real u, Real v) {
    return std::sqrt(-2 * std::log(1 - u)) * std::cos(2 * std::numbers::pi_v<Real> * v);
  };
  return tabulate(shape, dtype, [&](int64_t i) -> double {
    if (dtype == DType::f64) return normal(fine_uniform(key, 2 * i), fine_uniform(key, 2 * i + 1));
    return normal(key.uniform(2 * i), key.uniform(2 * i + 1));
  });
}

Tensor randint(int64_t count, const Shape& shape, RandomKey key) {
  require(count > 0, "randint: needs a positive count of values to choose from, not {}", count);
  return tabulate(shape, DType::i64, [&](int64_t i) { return key.below(count, i); });
}

}  // namespace clearhead
