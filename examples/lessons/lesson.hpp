// What the lessons share: short ways to make a tensor, to print one, and to test a statement.
#pragma once

#include <clearhead/core.hpp>
#include <cmath>
#include <numbers>

namespace ch = clearhead;
using ch::Tensor;
using ch::Tensors;

// Both are f64, so that rounding stays out of the way. With no shape, `numbers` gives a vector.
Tensor numbers(const std::vector<double>& values, const ch::Shape& shape = {});
Tensor noise(const ch::Shape& shape, uint64_t seed);

void section(std::string_view title);
// To four decimal places, with a line for each row.
void show(std::string_view name, const Tensor& x);

// These print "yes:" or "NO:" before the statement. A lesson that has printed a NO exits with 1.
void claim(std::string_view statement, bool holds);
void agree(std::string_view what, const Tensor& a, const Tensor& b, double tolerance = 1e-12);
int exit_status();
