#include "lab/charts/axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "lab/charts/markup.hpp"

namespace clearhead::charts {
namespace {

// The least of 1, 2 and 5 times a power of ten that is at least `least`.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

std::string power_of_ten(int exponent) {
  constexpr std::array raised = {"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  std::string label = exponent < 0 ? "10⁻" : "10";
  for (const char digit : std::to_string(std::abs(exponent))) label += raised[digit - '0'];
  return label;
}

// With as many decimals as tell it from its neighbours, `step` away.
std::string tick_label(double value, double step) {
  if (value < 0) return "−" + tick_label(-value, step);
  if (value == 0) return "0";
  if (step >= 1000 && value < 1e6) return fmt::format("{:.0f}k", value / 1e3);
  if (step >= 1e5 && value < 1e9) return fmt::format("{:.4g}M", value / 1e6);
  if (value >= 1e9 || value < 1e-4) return short_number(value);
  return fmt::format("{:.{}f}", value,
                     std::max(0, -static_cast<int>(std::floor(std::log10(step)))));
}

}  // namespace

Axis::Axis(const std::vector<double>& values, Scale scale, int room)
    : low_(HUGE_VAL), high_(-HUGE_VAL) {
  constexpr double largest = 1e300;  // so that a difference of two values stays finite
  double least_positive = HUGE_VAL;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    low_ = std::min(low_, std::clamp(value, -largest, largest));
    high_ = std::max(high_, std::clamp(value, -largest, largest));
    if (value > 1 / largest) least_positive = std::min(least_positive, value);
  }
  if (low_ > high_) low_ = high_ = 0;
  is_log_ = least_positive <= high_ &&
            (scale == Scale::log || (scale == Scale::automatic && low_ > 0 && high_ > 20 * low_));
  if (is_log_) {
    has_nonpositive_ = low_ <= 0;
    low_ = std::log10(least_positive);
    high_ = std::log10(high_);
    fit_log(room);
  } else {
    fit_linear(scale, room);
  }
}

void Axis::fit_linear(Scale scale, int room) {
  if (scale == Scale::from_zero) {
    low_ = std::min(low_, 0.0);
    high_ = std::max(high_, 0.0);
  }
  const bool is_flat = high_ - low_ <= std::max(1e-9 * std::abs(high_), 1e-300);
  double padding = scale == Scale::whole ? 0 : 0.05 * (high_ - low_);
  if (is_flat)
    padding = scale == Scale::whole || std::abs(high_) < 1e-290 ? 1 : std::abs(high_) / 10;
  // Room below zero would suggest that the values could go there, but a first step is near it.
  const bool starts_at_zero = low_ >= 0 && low_ <= std::max(padding, 0.1 * high_);
  low_ = starts_at_zero ? 0 : low_ - padding;
  high_ += padding;

  const double step = std::max(round_step((high_ - low_) / room), scale == Scale::whole ? 1.0 : 0);
  for (auto i = static_cast<int64_t>(std::ceil(low_ / step));; ++i) {
    const double value = static_cast<double>(i) * step;
    if (value > high_ + 1e-9 * step) break;
    ticks_.push_back({value, tick_label(value, step)});
  }
}

void Axis::fit_log(int room) {
  // Three quarters of a decade always hold two ticks of 1, 2 and 5.
  const double padding = std::max(0.04 * (high_ - low_), (0.75 - (high_ - low_)) / 2);
  low_ -= padding;
  high_ += padding;

  const double decades = high_ - low_;
  std::vector<double> factors = {1};
  if (2 * decades <= room + 1 && decades < 3.5) factors = {1, 3};
  if (3 * decades <= room + 1 && decades < 2) factors = {1, 2, 5};
  const auto stride = static_cast<int>(std::ceil(decades / (room + 1)));
  const bool as_powers = factors.size() == 1 && (low_ < -3 || high_ > 4);
  for (auto exponent = static_cast<int>(std::floor(low_)); exponent <= high_; ++exponent) {
    for (const double factor : factors) {
      const double place = exponent + std::log10(factor), value = factor * std::pow(10, exponent);
      if (exponent % stride != 0 || place < low_ || place > high_) continue;
      ticks_.push_back(
          {value, as_powers ? power_of_ten(exponent) : tick_label(value, std::pow(10, exponent))});
    }
  }
}

std::string Axis::name(const std::string& label) const {
  if (!is_log_) return label;
  return label.ends_with(')') ? label.substr(0, label.size() - 1) + ", log scale)"
                              : label + " (log scale)";
}

std::string Axis::caveat() const {
  return has_nonpositive_ ? " Values of 0 or less lie at the scale's low end." : "";
}

double Axis::fraction(double value) const {
  const double place = is_log_ ? std::log10(std::max(value, 0.0)) : value;
  return std::clamp((place - low_) / (high_ - low_), 0.0, 1.0);
}

}  // namespace clearhead::charts
