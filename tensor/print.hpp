// Tensors as text: fmt::print("{}", x), std::cout << x, or to_string(x).
#pragma once

#include <iosfwd>

#include "tensor.hpp"

namespace clearhead {

// Columns line up. Past 1,000 elements, only the first and last three along each axis are shown.
std::string to_string(const Tensor& x);
std::ostream& operator<<(std::ostream& stream, const Tensor& x);

}  // namespace clearhead

template <>
struct fmt::formatter<clearhead::Tensor> : clearhead::FormatsAsText {};
