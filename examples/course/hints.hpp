// Most mistakes leave a pattern in the error, and the pattern names the mistake.
#pragma once

#include "examples/course/array.hpp"

namespace course {

// Equal shapes, and values that are equal but for rounding in f64.
bool matches(const Array& given, const Array& expected);

// For arrays that do not match: their shapes, or else the element that is furthest off.
std::string worst_element(const Array& given, const Array& expected);

// Describes an error that is exactly a sign, a transpose or a factor. Otherwise it is empty.
std::string exact_hint(const Array& given, const Array& expected);

// The exact hint, or else a guess from what the error looks like. Empty if it fits no pattern.
std::string hint(const Array& given, const Array& expected);

}  // namespace course
