#include "autograd/ops/binary.hpp"

#include <cmath>
#include <limits>

#include "autograd/ops/unary.hpp"
#include "autograd/record.hpp"
#include "tensor/create.hpp"
#include "tensor/raw.hpp"
#include "tensor/views.hpp"

namespace clearhead {
namespace {

DType natural_dtype(const Operand& x) {
  if (x.tensor.defined()) return x.tensor.dtype();
  return x.is_whole ? DType::i64 : DType::f32;
}

// A tensor with axes has the most say in the result's dtype, then a 0-d tensor, then a number.
int say_in_dtype(const Operand& x) {
  if (!x.tensor.defined()) return 0;
  return x.tensor.rank() == 0 ? 1 : 2;
}

DType result_dtype(const Operand& a, const Operand& b) {
  const DType first = natural_dtype(a);
  const DType second = natural_dtype(b);
  if (!is_floating(first) || !is_floating(second) || say_in_dtype(a) == say_in_dtype(b)) {
    return promote(first, second);
  }
  return say_in_dtype(a) > say_in_dtype(b) ? first : second;
}

// Both sides as tensors on one device, and the dtype of their result.
struct Sides {
  Sides(std::string_view op, const Operand& left, const Operand& right, Device device = Device::cpu)
      : name(op), dtype(result_dtype(left, right)) {
    if (right.tensor.defined()) device = right.tensor.device();
    if (left.tensor.defined()) device = left.tensor.device();
    a = left.as_tensor(arithmetic_dtype(dtype), device);
    b = right.as_tensor(arithmetic_dtype(dtype), device);
    require_same_device(op, {a, b});
  }

  Tensor apply(Binary op, DType result) const {
    const Shape shape = broadcast_shapes(name, a.shape(), b.shape());
    Tensor y = empty(shape, result, a.device());
    backend(a).binary(op, raw::expand(a, shape), raw::expand(b, shape), y);
    return y;
  }

  Tensor apply(Binary op) const { return apply(op, dtype); }
  Tensor apply_floating(Binary op) const {
    return apply(op, is_floating(dtype) ? dtype : DType::f32);
  }

  std::string_view name;
  DType dtype;
  Tensor a, b;
};

// The winner gets dy, the loser nothing, and equals share it.
Tensor choose(const Sides& x, Binary op) {
  return record(x.name, x.apply(op), {x.a, x.b}, save(x.a, x.b),
                [op](const Tensor& dy, const Tensor& a, const Tensor& b) {
                  const Tensor share = where(a == b, dy * 0.5, dy);
                  const Tensor a_loses = op == Binary::maximum ? a < b : a > b;
                  const Tensor b_loses = op == Binary::maximum ? b < a : b > a;
                  return Tensors{where(a_loses, 0, share), where(b_loses, 0, share)};
                });
}

// Whole numbers meet floating ones in f64: in f32, 2²⁴ + 1 would equal 2²⁴.
Tensor compare(Binary op, const Operand& a, const Operand& b) {
  const auto widened = [](const Operand& x, const Operand& other) {
    const bool is_mixed =
        x.tensor.defined() && x.tensor.dtype() == DType::i64 && is_floating(natural_dtype(other));
    return is_mixed ? Operand(raw::cast(x.tensor, DType::f64)) : x;
  };
  return Sides("comparison", widened(a, b), widened(b, a)).apply(op, DType::boolean);
}

}  // namespace

Tensor Operand::as_tensor(DType dtype, Device device) const {
  if (tensor.defined()) return tensor;
  if (dtype != DType::i64 || std::abs(number) < 0x1p53) return full({}, number, dtype, device);
  require((number < 0) == (whole < 0), "{} is too large for i64", number);
  return index_tensor({&whole, 1}, {}, device);
}

Tensor operator+(const Operand& a, const Operand& b) {
  const Sides x("add", a, b);
  return record(x.name, x.apply(Binary::add), {x.a, x.b}, save(), [](const Tensor& dy) {
    return Tensors{dy, dy};
  });
}

Tensor operator-(const Operand& a, const Operand& b) {
  const Sides x("subtract", a, b);
  return record(x.name, x.apply(Binary::subtract), {x.a, x.b}, save(),
                [](const Tensor& dy, const Needs& needs) {
                  return Tensors{dy, needs[1] ? -dy : Tensor()};
                });
}

Tensor operator*(const Operand& a, const Operand& b) {
  const Sides x("multiply", a, b);
  return record(x.name, x.apply(Binary::multiply), {x.a, x.b}, save(x.a, x.b),
                [](const Tensor& dy, const Tensor& a, const Tensor& b, const Needs& needs) {
                  return Tensors{needs[0] ? dy * b : Tensor(), needs[1] ? dy * a : Tensor()};
                });
}

// db = −dy · a / b², in an order that does not overflow early.
Tensor operator/(const Operand& a, const Operand& b) {
  const Sides x("divide", a, b);
  return record(x.name, x.apply_floating(Binary::divide), {x.a, x.b}, save(x.a, x.b),
                [](const Tensor& dy, const Tensor& a, const Tensor& b, const Needs& needs) {
                  const Tensor da = dy / b;
                  return Tensors{da, needs[1] ? -da * (a / b) : Tensor()};
                });
}

Tensor operator-(const Tensor& x) { return x * -1; }

// da = b · a^(b − 1) and db = y · ln a. But a⁰ is constant even at a = 0, and so is 0^b for b > 0:
// there the formulas would give 0 · ∞.
Tensor pow(const Operand& base, const Operand& exponent) {
  const Sides x("pow", base, exponent);
  const Tensor y = x.apply_floating(Binary::pow);
  return record(
      x.name, y, {x.a, x.b}, save(x.a, x.b, y),
      [](const Tensor& dy, const Tensor& a, const Tensor& b, const Tensor& y, const Needs& needs) {
        const Tensor safe_a = where(logical_and(a == 0, b == 0), 1, a);
        const Tensor flat_in_b = logical_and(a == 0, b >= 0);
        return Tensors{needs[0] ? dy * b * pow(safe_a, b - 1) : Tensor(),
                       needs[1] ? dy * y * log(where(flat_in_b, 1, a).to(y.dtype())) : Tensor()};
      });
}

Tensor maximum(const Operand& a, const Operand& b) {
  return choose(Sides("maximum", a, b), Binary::maximum);
}

Tensor minimum(const Operand& a, const Operand& b) {
  return choose(Sides("minimum", a, b), Binary::minimum);
}

Tensor clamp(const Tensor& x, const Operand& low, const Operand& high) {
  const Tensor raised = where(x < low, low, x);
  return where(raised > high, high, raised);
}

Tensor operator<(const Operand& a, const Operand& b) { return compare(Binary::less, a, b); }
Tensor operator<=(const Operand& a, const Operand& b) { return compare(Binary::less_equal, a, b); }
Tensor operator>(const Operand& a, const Operand& b) { return b < a; }
Tensor operator>=(const Operand& a, const Operand& b) { return b <= a; }
Tensor operator==(const Operand& a, const Operand& b) { return compare(Binary::equal, a, b); }
Tensor operator!=(const Operand& a, const Operand& b) { return compare(Binary::not_equal, a, b); }

Tensor logical_and(const Tensor& a, const Tensor& b) {
  return minimum(a.to(DType::boolean), b.to(DType::boolean));
}

Tensor logical_or(const Tensor& a, const Tensor& b) {
  return maximum(a.to(DType::boolean), b.to(DType::boolean));
}

Tensor logical_not(const Tensor& x) { return x == 0; }

Tensor isfinite(const Tensor& x) {
  return abs(detach(x)) < std::numeric_limits<double>::infinity();
}

Tensor where(const Tensor& condition, const Operand& if_true, const Operand& if_false) {
  require(condition.dtype() == DType::boolean, "where: the condition must be bool, not {}",
          condition.dtype());
  const Sides x("where", if_true, if_false, condition.device());
  require_same_device(x.name, {condition, x.a});
  const Shape shape = broadcast_shapes(x.name, condition.shape(),
                                       broadcast_shapes(x.name, x.a.shape(), x.b.shape()));
  const Tensor y = empty(shape, x.dtype, condition.device());
  backend(y).where(raw::expand(condition, shape), raw::expand(x.a, shape), raw::expand(x.b, shape),
                   y);
  return record(x.name, y, {x.a, x.b}, save(condition),
                [](const Tensor& dy, const Tensor& condition, const Needs& needs) {
                  return Tensors{needs[0] ? where(condition, dy, 0) : Tensor(),
                                 needs[1] ? where(condition, 0, dy) : Tensor()};
                });
}

}  // namespace clearhead
