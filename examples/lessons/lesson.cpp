#include "examples/lessons/lesson.hpp"

namespace {

bool every_claim_held = true;

}  // namespace

Tensor numbers(const std::vector<double>& values, const ch::Shape& shape) {
  return ch::tensor(values, shape.empty() ? ch::Shape{std::ssize(values)} : shape, ch::DType::f64);
}

Tensor noise(const ch::Shape& shape, uint64_t seed) {
  return ch::randn(shape, ch::DType::f64, ch::RandomKey(seed));
}

void section(std::string_view title) { fmt::print("\n== {} ==\n", title); }

void show(std::string_view name, const Tensor& x) {
  const int64_t columns = x.rank() == 0 ? 1 : x.size(-1);
  const std::vector<double> values = x.to_vector();
  fmt::print("{:<16}", name);
  for (int64_t i = 0; i < x.numel(); ++i) {
    if (i > 0 && i % columns == 0) fmt::print("\n{:<16}", "");
    const double rounded = std::round(values[i] * 1e4) / 1e4 + 0.0;  // −0 + 0 is 0
    fmt::print(" {:>8.10g}", std::isnan(rounded) ? NAN : rounded);   // and a NaN has no sign
  }
  fmt::print("\n");
}

void claim(std::string_view statement, bool holds) {
  fmt::print("{} {}\n", holds ? "yes:" : "NO:", statement);
  every_claim_held &= holds;
}

void agree(std::string_view what, const Tensor& a, const Tensor& b, double tolerance) {
  const std::string statement = fmt::format("{} agree to {:g}", what, tolerance);
  if (a.shape() != b.shape()) {
    return claim(fmt::format("{}; their shapes are {} and {}", statement, a.shape(), b.shape()),
                 false);
  }
  const double gap = ch::amax(ch::abs(a - b)).item();
  const bool holds = gap <= tolerance;
  claim(holds ? statement : fmt::format("{}; they differ by {:.3g}", statement, gap), holds);
}

int exit_status() { return every_claim_held ? 0 : 1; }
