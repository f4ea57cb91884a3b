// What can be told from the loss and the gradient norm. docs/diagnosis.md gives the rules.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace clearhead {

double median_of(std::span<const double> values);
// The standard deviation from step to step, as neither a trend nor an outlier would sway it.
double noise_of(std::span<const double> values);

// One number, at the steps at which it was measured. NaN is stored as infinity.
struct Readings {
  void add(int64_t step, double value);
  size_t size() const { return values.size(); }
  // The last tenth, and no more than 50.
  std::span<const double> end() const;
  // Those from step `first` to step `last`, inclusive.
  std::span<const double> between(int64_t first, int64_t last) const;

  std::vector<int64_t> steps;
  std::vector<double> values;
};

// The name of a condition with its evidence, and the step at which it began.
struct Symptom {
  explicit operator bool() const { return !text.empty(); }

  std::string text = {};
  int64_t step = 0;
};

Symptom find_blow_up(const Readings& loss);
Symptom find_zero_loss(const Readings& loss, const Readings& grad_norm);
Symptom find_dead_gradient(const Readings& loss, const Readings& grad_norm);
Symptom find_climb(const Readings& loss);
Symptom find_spike(const Readings& loss, const Readings& grad_norm);
// The loss should have fallen by the share `least_fall` of its first value.
Symptom find_stall(const Readings& loss, double least_fall);
Symptom find_overfitting(const Readings& loss, const Readings& val_loss);

}  // namespace clearhead
