#include "lab/records/loss_curves.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace clearhead {
namespace {

constexpr size_t history = 10;  // readings, against which the next is judged

std::span<const double> last_of(std::span<const double> values, size_t most) {
  return values.last(std::min(values.size(), most));
}

// The index from which every value passes the test, to the end.
size_t start_of_last_run(const std::vector<double>& values, bool (*test)(double)) {
  return values.rend() - std::find_if_not(values.rbegin(), values.rend(), test);
}

// How many times its usual size the gradient norm reached, from step `first` to step `last`.
double gradient_surge(const Readings& grad_norm, int64_t first, int64_t last) {
  const std::span<const double> before = last_of(grad_norm.between(0, first - 1), history),
                                during = grad_norm.between(first, last);
  const double usual = median_of(before);
  return during.empty() || !(usual > 0) ? NAN : std::ranges::max(during) / usual;
}

}  // namespace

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

std::span<const double> Readings::between(int64_t first, int64_t last) const {
  const auto from = std::ranges::lower_bound(steps, first);
  return std::span(values).subspan(from - steps.begin(),
                                   std::upper_bound(from, steps.end(), last) - from);
}

// Far above where it began, for more than one batch; or it ends above there.
Symptom find_blow_up(const Readings& loss) {
  if (loss.size() == 0) return {};
  const std::vector<double>& x = loss.values;
  const double start = x[0], end = median_of(loss.end());
  if (std::isinf(start))
    return {fmt::format("Blow-up: the loss was never finite, from step {} on.", loss.steps[0]),
            loss.steps[0]};
  const bool ends_worse = loss.size() >= 10 && end > start + 1 + 4 * noise_of(loss.end());
  const auto first_above = [&](double level) {
    size_t i = 0;
    while (i < x.size() && !(x[i] > level && (i + 1 == x.size() || x[i + 1] > level))) ++i;
    return i;
  };
  size_t first = first_above(std::max(2 * start, start + 4));
  if (first == x.size() && ends_worse) first = first_above(start + 1);
  if (first == x.size()) return {};
  while (first > 1 && x[first - 1] > start + 1) --first;
  const double peak = *std::max_element(x.begin(), x.end());
  return {
      fmt::format("Blow-up: the loss began at {:.3g}, blew up at step {}, and {}.", start,
                  loss.steps[first],
                  std::isfinite(peak) ? fmt::format("reached {:.3g}; it ended at {:.3g}", peak, end)
                                      : "stopped being finite"),
      loss.steps[first]};
}

// A task that has been solved comes down to 0 gradually, and its gradient stays finite.
Symptom find_zero_loss(const Readings& loss, const Readings& grad_norm) {
  const size_t first = start_of_last_run(loss.values, [](double x) { return x == 0; });
  if (first == loss.size()) return {};
  const double gradient = median_of(grad_norm.between(loss.steps[first], INT64_MAX)),
               before = median_of(last_of(std::span(loss.values).first(first), 5));
  const bool is_sudden = loss.size() - first >= 3 && (first == 0 || before > 0.1);
  if (!std::isinf(gradient) && !(is_sudden && (first == 0 || !(gradient > 0)))) return {};
  return {fmt::format("Loss stuck at zero: the loss is exactly 0 from step {}{}{}. That is a fault "
                      "and not a perfect fit. A Hugging Face Trainer logs a NaN loss as 0, and a "
                      "batch whose labels are all masked has no loss.",
                      loss.steps[first], first > 0 ? fmt::format(", down from {:.3g}", before) : "",
                      std::isinf(gradient) ? ", and the gradient norm is not finite"
                      : gradient == 0      ? ", and so is the gradient norm"
                                           : ""),
          loss.steps[first]};
}

// A loss scaler skips a few steps with infinite gradients, and some programs log a norm that they
// never computed. So this counts only if it lasts and the loss has stopped falling.
Symptom find_dead_gradient(const Readings& loss, const Readings& grad_norm) {
  const size_t first =
      start_of_last_run(grad_norm.values, [](double x) { return x == 0 || std::isinf(x); });
  if (grad_norm.size() - first < 5) return {};
  const int64_t step = grad_norm.steps[first];
  const std::span<const double> since = loss.between(step, INT64_MAX);
  const size_t half = since.size() / 2;
  const double early = median_of(since.first(half)), late = median_of(since.last(half));
  if (!(late > 0.01) || late < early - noise_of(since)) return {};
  return {fmt::format("No usable gradient: from step {}, the gradient norm is {}, and the loss "
                      "stays near {:.3g}.",
                      step, grad_norm.values.back() == 0 ? "exactly 0" : "not finite", late),
          step};
}

// The loss ends well above the best level that it held for a while.
Symptom find_climb(const Readings& loss) {
  if (loss.size() < history) return {};
  const std::span<const double> x = loss.values;
  const size_t window = std::max<size_t>(loss.end().size(), 3);
  double best = HUGE_VAL;
  size_t best_at = 0;
  for (size_t i = 0; i + window <= x.size(); i += (window + 3) / 4) {
    if (const double level = median_of(x.subspan(i, window)); level < best)
      best = level, best_at = i + window / 2;
  }
  const double end = median_of(x.last(window)), noise = noise_of(last_of(x, 4 * window));
  // The lowest of many medians is low by chance, and the more so if each is of few readings.
  const double by_chance = noise * (1 + 6 / std::sqrt(window));
  if (!(end - best > std::max({0.1 * std::abs(best), 0.05 * std::abs(x[0] - best), by_chance})))
    return {};
  return {fmt::format("Loss climbing: the loss was down to {:.3g} near step {}, and had risen to "
                      "{:.3g} by step {}.",
                      best, loss.steps[best_at], end, loss.steps.back()),
          loss.steps[best_at]};
}

// One hard batch raises the loss for one step. Damaged weights raise it for the next too. Hard
// batches have a long tail: in healthy runs one reaches 13 times the noise, and two in a row 5.
// Where the noise is as large as the loss itself, that tail has no useful limit.
Symptom find_spike(const Readings& loss, const Readings& grad_norm) {
  constexpr size_t around = 100;
  const std::vector<double>& x = loss.values;
  for (size_t i = history; i < x.size(); ++i) {
    const double level = median_of(std::span(x).subspan(i - history, history));
    const double rise = x[i] - level, next_rise = i + 1 < x.size() ? x[i + 1] - level : 0;
    if (!(rise > std::clamp(0.05 * level, 0.1, 0.5))) continue;
    // In a sparse log, a steady climb also leaves the median behind.
    const auto climb = std::span(x).subspan(i - history / 2, history / 2 + 1);
    if (std::ranges::is_sorted(climb) && x[i] - x[i - 2] < rise / 2) continue;
    const double noise = noise_of(
        std::span(x).first(std::min(i + around, x.size())).subspan(i - std::min(i, around)));
    const double surge = gradient_surge(grad_norm, loss.steps[i - 1], loss.steps[i]);
    const bool lasts = std::min(rise, next_rise) > std::max(0.5, 5.5 * noise);
    const bool stands_out =
        rise > std::max(1.0, 15 * noise) || rise > 30 * noise || (rise > 8 * noise && surge > 10);
    if (!lasts && !(stands_out && (std::abs(level) > 3 * noise || std::isinf(rise)))) continue;
    std::string text = fmt::format(
        "Spike: the loss first spiked at step {}, to {:.3g} from {:.3g}, where batches differ by "
        "{:.2g}.",
        loss.steps[i], lasts ? std::max(x[i], x[i + 1]) : x[i], level, noise);
    if (surge > 3 && std::isfinite(surge))
      text += fmt::format(" The gradient norm rose to {:.0f} times its usual size.", surge);
    return {text, loss.steps[i]};
  }
  return {};
}

Symptom find_stall(const Readings& loss, double least_fall) {
  if (loss.size() < history || loss.steps.back() - loss.steps[0] + 1 < 50) return {};
  const double end = median_of(loss.end()),
               start = std::max(loss.values[0],
                                median_of(std::span(loss.values).first(loss.end().size())));
  if (start - end > least_fall * std::abs(start)) return {};
  return {fmt::format("Not learning: after {} steps the loss is {:.3g}, and it began at {:.3g}.",
                      loss.steps.back(), end, start),
          loss.steps[0]};
}

Symptom find_overfitting(const Readings& loss, const Readings& val_loss) {
  if (loss.size() < history || val_loss.size() == 0) return {};
  const double trained = median_of(loss.end()), last = val_loss.values.back();
  if (val_loss.size() == 1) {
    const double then = median_of(last_of(loss.between(0, val_loss.steps[0]), loss.end().size()));
    if (!(last >= std::max(1.5 * then, then + 1 + 2 * noise_of(loss.end()))) ||
        then > 0.75 * loss.values[0])
      return {};
    return {
        fmt::format(
            "Overfitting: the loss is {:.3g} on the training data, and {:.3g} on held-out data.",
            then, last),
        val_loss.steps[0]};
  }
  const size_t best = std::ranges::min_element(val_loss.values) - val_loss.values.begin();
  const double lowest = val_loss.values[best],
               trained_then = median_of(last_of(loss.between(0, val_loss.steps[best]), 20));
  const double allowed = std::max(0.05 * lowest, std::clamp(0.25 * lowest, 0.05, 0.1));
  if (!(last > lowest + allowed && trained < trained_then && trained < lowest)) return {};
  return {fmt::format("Overfitting: the held-out loss rose from {:.3g} at step {} to {:.3g}, while "
                      "the training loss fell from {:.3g} to {:.3g}.",
                      lowest, val_loss.steps[best], last, trained_then, trained),
          val_loss.steps[best]};
}

}  // namespace clearhead
