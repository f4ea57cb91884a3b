// Elementwise ops on two values, with broadcasting.
#pragma once

#include "../../tensor/tensor.hpp"

namespace clearhead {

// A tensor or a plain number. As in PyTorch, neither a number nor a 0-d tensor widens a tensor of
// its own kind: bf16 · 0.5 is bf16, i64 + 1 is i64, and i64 · 0.5 is f32.
struct Operand {
  Operand(Tensor x) : tensor(std::move(x)) { tensor.shape(); }  // which refuses an undefined one

  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
  Operand(Number value) : number(static_cast<double>(value)), is_whole(std::is_integral_v<Number>) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8_t is a number here
    if constexpr (std::is_integral_v<Number>) whole = static_cast<int64_t>(value);
  }

  // The tensor, or else the number as a 0-d one.
  Tensor as_tensor(DType dtype, Device device) const;

  Tensor tensor;
  double number = 0;
  bool is_whole = false;
  int64_t whole = 0;  // a double would round it past 2⁵³
};

Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);  // floating, even for whole numbers
Tensor operator-(const Tensor& x);
Tensor pow(const Operand& base, const Operand& exponent);  // floating too

// At a tie, each side gets half of the gradient.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
Tensor clamp(const Tensor& x, const Operand& low, const Operand& high);

// These give bool tensors, which have no gradient.
Tensor operator<(const Operand& a, const Operand& b);
Tensor operator<=(const Operand& a, const Operand& b);
Tensor operator>(const Operand& a, const Operand& b);
Tensor operator>=(const Operand& a, const Operand& b);
Tensor operator==(const Operand& a, const Operand& b);
Tensor operator!=(const Operand& a, const Operand& b);
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_not(const Tensor& x);
Tensor isfinite(const Tensor& x);

Tensor where(const Tensor& condition, const Operand& if_true, const Operand& if_false);

}  // namespace clearhead
