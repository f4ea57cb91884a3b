// Making tensors.
#pragma once

#include <span>

#include "random.hpp"
#include "tensor.hpp"

namespace clearhead {

Tensor empty(const Shape& shape, DType dtype = DType::f32, Device device = Device::cpu);
Tensor full(const Shape& shape, double value, DType dtype = DType::f32,
            Device device = Device::cpu);
Tensor zeros(const Shape& shape, DType dtype = DType::f32, Device device = Device::cpu);
Tensor ones(const Shape& shape, DType dtype = DType::f32, Device device = Device::cpu);

Tensor empty_like(const Tensor& x);
Tensor zeros_like(const Tensor& x);
Tensor ones_like(const Tensor& x);

// The values are in row-major order.
Tensor tensor(const std::vector<double>& values, const Shape& shape, DType dtype = DType::f32,
              Device device = Device::cpu);
Tensor index_tensor(std::span<const int64_t> values, const Shape& shape,
                    Device device = Device::cpu);

// 0, 1, …, count − 1.
Tensor arange(int64_t count, DType dtype = DType::i64, Device device = Device::cpu);

// Drawn on the CPU, so that one key gives the same values whichever device they go to.
Tensor rand(const Shape& shape, DType dtype = DType::f32, RandomKey key = next_key());
Tensor randn(const Shape& shape, DType dtype = DType::f32, RandomKey key = next_key());
Tensor randint(int64_t count, const Shape& shape, RandomKey key = next_key());

}  // namespace clearhead
