#include "lab/records/loss_curves.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace clearhead {

double median_of(std::span<const double> values) {
  if (values.empty()) return NAN;
  std::vector<double> copy(values.begin(), values.end());
  const auto middle = copy.begin() + std::ssize(copy) / 2;
  std::nth_element(copy.begin(), middle, copy.end());
  return *middle;
}

// For normal noise, four differences in five are under 1.81 standard deviations. Their median would
// miss the tail of hard batches.
double noise_of(std::span<const double> values) {
  std::vector<double> jumps;
  for (size_t i = 1; i < values.size(); ++i) {
    if (const double jump = std::abs(values[i] - values[i - 1]); std::isfinite(jump))
      jumps.push_back(jump);
  }
  if (jumps.empty()) return 0;
  const auto place = jumps.begin() + (std::ssize(jumps) - 1) * 4 / 5;
  std::nth_element(jumps.begin(), place, jumps.end());
  return *place / 1.81;
}

void Readings::add(int64_t step, double value) {
  steps.push_back(step);
  values.push_back(std::isnan(value) ? HUGE_VAL : value);
}

std::span<const double> Readings::end() const {
  return std::span(values).last(std::min(size(), std::clamp<size_t>(size() / 10, 1, 50)));
}

// Far above where it began, for more than one batch; or it ends above there.
std::string describe_blow_up(const Readings& loss) {
  if (loss.size() == 0) return "";
  const std::vector<double>& x = loss.values;
  const double start = x[0], end = median_of(loss.end());
  const bool ends_worse = loss.size() >= 10 && end > start + 1 + 4 * noise_of(loss.end());
  const auto first_above = [&](double level) {
    size_t i = 0;
    while (i < x.size() && !(x[i] > level && (i + 1 == x.size() || x[i + 1] > level))) ++i;
    return i;
  };
  size_t first = std::isfinite(start) ? first_above(std::max(2 * start, start + 4)) : 0;
  if (first == x.size() && ends_worse) first = first_above(start + 1);
  if (first == x.size()) return "";
  while (first > 1 && x[first - 1] > start + 1) --first;
  const double peak = *std::max_element(x.begin(), x.end());
  return fmt::format(
      "Blow-up: the loss began at {:.3g}, blew up at step {}, and {}. Try a lower --lr, or a "
      "longer --warmup.",
      start, loss.steps[first],
      std::isfinite(peak) ? fmt::format("reached {:.3g}; it ended at {:.3g}", peak, end)
                          : "stopped being finite");
}

// One hard batch raises the loss for one step. Damaged weights raise it for the next too. Hard
// batches have a long tail: in healthy runs one reaches 13 times the noise, and two in a row 5.
std::string describe_spike(const Readings& loss) {
  constexpr size_t history = 10, around = 100;
  const std::vector<double>& x = loss.values;
  for (size_t i = history; i < x.size(); ++i) {
    const double level = median_of(std::span(x).subspan(i - history, history));
    if (x[i] < level + 0.5) continue;
    const double noise = noise_of(
        std::span(x).first(std::min(i + around, x.size())).subspan(i - std::min(i, around)));
    const bool lasts =
        i + 1 < x.size() && std::min(x[i], x[i + 1]) > level + std::max(0.5, 5.5 * noise);
    if (!lasts && x[i] < level + std::max(1.0, 15 * noise)) continue;
    return fmt::format(
        "Spike: the loss first spiked at step {}, to {:.3g} from {:.3g}, where batches differ by "
        "{:.2g}. Try a lower --lr or --beta2, or a tighter --clip.",
        loss.steps[i], lasts ? std::max(x[i], x[i + 1]) : x[i], level, noise);
  }
  return "";
}

std::string describe_stall(const Readings& loss) {
  if (loss.size() < 10 || loss.steps.back() - loss.steps[0] + 1 < 50) return "";
  const double start = loss.values[0], end = median_of(loss.end());
  if (start - end > 0.1 * std::abs(start)) return "";
  return fmt::format(
      "Not learning: after {} steps the loss is {:.3g}, and it began at {:.3g}. Try another --lr, "
      "most likely a higher one.",
      loss.steps.back(), end, start);
}

std::string describe_overfitting(const Readings& loss, const Readings& val_loss) {
  constexpr const char* advice = "Try more --data, fewer --steps, or --dropout 0.1.";
  if (loss.size() < 10 || val_loss.size() == 0) return "";
  const double trained = median_of(loss.end()), last = val_loss.values.back();
  if (val_loss.size() == 1) {
    if (last < std::max(1.5 * trained, trained + 1 + 2 * noise_of(loss.end())) ||
        trained > 0.75 * loss.values[0])
      return "";
    return fmt::format(
        "Overfitting: the loss is {:.3g} on the training text, and {:.3g} on held-out text. {}",
        trained, last, advice);
  }
  const size_t best =
      std::min_element(val_loss.values.begin(), val_loss.values.end()) - val_loss.values.begin();
  const size_t then = std::upper_bound(loss.steps.begin(), loss.steps.end(), val_loss.steps[best]) -
                      loss.steps.begin();
  const double lowest = val_loss.values[best],
               trained_then =
                   median_of(std::span(loss.values).first(then).last(std::min<size_t>(then, 20)));
  if (!(last > lowest + std::max(0.1, 0.05 * lowest) && trained < trained_then && trained < lowest))
    return "";
  return fmt::format(
      "Overfitting: the held-out loss rose from {:.3g} at step {} to {:.3g}, while the training "
      "loss fell from {:.3g} to {:.3g}. {}",
      lowest, val_loss.steps[best], last, trained_then, trained, advice);
}

}  // namespace clearhead
