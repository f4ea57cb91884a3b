// Most mistakes leave a pattern in the error, and the pattern names the mistake.
#pragma once

#include <string>

#include <clearhead/core.hpp>

namespace course {

// Equal shapes, and values that are equal but for rounding in f64.
bool matches(const clearhead::Tensor& given, const clearhead::Tensor& expected);

// For tensors that do not match: their shapes, or else the element that is furthest off.
std::string worst_element(const clearhead::Tensor& given, const clearhead::Tensor& expected);

// What the error looks like. Empty if it fits no pattern.
std::string hint(const clearhead::Tensor& given, const clearhead::Tensor& expected);

}  // namespace course
