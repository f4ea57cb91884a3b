#include "autograd/ops/in_place.hpp"

#include "autograd/record.hpp"
#include "tensor/create.hpp"
#include "tensor/raw.hpp"

namespace clearhead {
namespace {

Tensor checked_source(std::string_view op, const Tensor& destination, const Operand& source) {
  require(!grad_enabled() || !(destination.requires_grad() || source.tensor.requires_grad()),
          "{}: no gradient flows through a write in place; make a new tensor, as in a = a + b, or "
          "write under NoGrad",
          op);
  const DType wide = source.is_whole ? DType::i64 : DType::f64;
  return source.as_tensor(
      is_floating(destination.dtype()) ? arithmetic_dtype(destination.dtype()) : wide,
      destination.device());
}

void update_in_place(std::string_view name, Binary op, const Tensor& destination,
                     const Operand& source) {
  const Tensor operand = checked_source(name, destination, source);
  require(is_floating(destination.dtype()) || !is_floating(operand.dtype()),
          "{}: the result would not fit in {}", name, destination.dtype());
  raw::update(destination, op, operand);
}

}  // namespace

void assign(const Tensor& destination, const Operand& source) {
  raw::copy(destination, checked_source("assign", destination, source));
}

void operator+=(const Tensor& destination, const Operand& source) {
  update_in_place("+=", Binary::add, destination, source);
}

void operator-=(const Tensor& destination, const Operand& source) {
  update_in_place("-=", Binary::subtract, destination, source);
}

void operator*=(const Tensor& destination, const Operand& source) {
  update_in_place("*=", Binary::multiply, destination, source);
}

}  // namespace clearhead
