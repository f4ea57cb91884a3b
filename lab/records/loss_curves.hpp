// What can be told from the loss alone. Each function gives a sentence, or nothing.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace clearhead {

double median_of(std::span<const double> values);
// The standard deviation from step to step, as neither a trend nor an outlier would sway it.
double noise_of(std::span<const double> values);

// One number, at the steps at which it was measured.
struct Readings {
  void add(int64_t step, double value);
  size_t size() const { return values.size(); }
  // The last tenth, and no more than 50.
  std::span<const double> end() const;

  std::vector<int64_t> steps;
  std::vector<double> values;
};

std::string describe_blow_up(const Readings& loss);
std::string describe_spike(const Readings& loss);
std::string describe_stall(const Readings& loss);
std::string describe_overfitting(const Readings& loss, const Readings& val_loss);

}  // namespace clearhead
