// A range of values with round ticks, and where in it each value lies.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace clearhead::charts {

enum class Scale : std::uint8_t {
  linear,
  from_zero,
  whole,  // linear from the least value to the greatest, with whole ticks
  log,
  automatic,  // logarithmic if the values are positive and span a factor of 20
};

struct Tick {
  double value;
  std::string label;
};

class Axis {
 public:
  // Covers the finite values with about `room` labelled ticks at most.
  Axis(const std::vector<double>& values, Scale scale, int room);

  // From 0 to 1. A value beyond an end, as a negative one is on a log scale, lies at that end.
  double fraction(double value) const;
  const std::vector<Tick>& ticks() const { return ticks_; }
  // The label, with "log scale" if that is what this is.
  std::string name(const std::string& label) const;
  // A sentence for a caption if some values have no place on a log scale, or nothing.
  std::string caveat() const;

 private:
  void fit_linear(Scale scale, int room);
  void fit_log(int room);

  bool is_log_ = false, has_nonpositive_ = false;
  double low_, high_;  // as logarithms, on a log scale
  std::vector<Tick> ticks_;
};

}  // namespace clearhead::charts
