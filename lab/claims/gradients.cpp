// Claims about the gradients that pass through attention.
#include <algorithm>
#include <cmath>

#include "lab/claims/experiments.hpp"

namespace clearhead::experiments {
namespace {

double gradient_norm(const Tensor& y, const Tensor& x, const Tensor& cotangent) {
  return l2_norm(grad(y, {x}, {.cotangent = cotangent})[0]).item();
}

double largest_in_column(const Table& table, size_t column) {
  double most = 0;
  for (const std::vector<double>& row : table.rows) most = std::max(most, row[column]);
  return most;
}

}  // namespace

Finding saturation_stops_gradients(Bench& bench) {
  Finding finding = {
      "The Jacobian of a softmax over four logits, from its backward pass, as one logit pulls "
      "ahead of the others by a gap:",
      {{"gap", "winner's weight", "winner's own entry", "largest entry"}}};
  for (const double gap : {0, 2, 5, 10, 20, 30}) {
    const Tensor logits =
        tensor({gap, 0, 0, 0}, {4}, DType::f64, bench.device()).set_requires_grad();
    Tensors jacobian;
    for (int64_t j = 0; j < 4; ++j)
      jacobian.push_back(grad(select(softmax(logits), 0, j), {logits})[0]);
    finding.table.rows.push_back({gap, softmax(logits).to_vector()[0], jacobian[0].to_vector()[0],
                                  largest(stack(jacobian))});
  }
  const double shrinkage = finding.table.rows.back()[3] / finding.table.rows[0][3];
  finding.verdict = verdict_of({shrinkage < 1e-6});
  finding.reason = fmt::format(
      "At a gap of 30 the largest entry is {:.1g} of what it is at 0, and the winner's own is "
      "{:.1g}.",
      shrinkage, finding.table.rows.back()[2]);
  return finding;
}

Finding cosine_is_less_stable(Bench& bench) {
  constexpr int64_t d = 32;
  constexpr double floor = 1e-12, eps = 1e-6;
  Finding finding = {
      "The size of the gradient through each normalisation of a vector of 32 channels, as its "
      "length shrinks. Cosine is "
      "u / max(‖u‖, 1e-12), here times √d so that both give the same length; rms is u / √(mean(u²) "
      "+ eps):",
      {{"length", "cosine", "rms, eps 1e-6", "rms, eps 1e-24 / d"}}};
  const Tensor direction = bench.random({d}, 1), cotangent = bench.random({d}, 2);
  for (const double length : {1.0, 1e-2, 1e-4, 1e-8, 1e-14}) {
    const Tensor u = (direction / l2_norm(direction) * length).set_requires_grad();
    finding.table.rows.push_back(
        {length, gradient_norm(std::sqrt(d) * u / maximum(l2_norm(u), floor), u, cotangent),
         gradient_norm(rms_norm(u, {}, eps), u, cotangent),
         gradient_norm(rms_norm(u, {}, floor * floor / d), u, cotangent)});
  }
  const double cosine = largest_in_column(finding.table, 1);
  const double as_usually_set = cosine / largest_in_column(finding.table, 2);
  const double like_for_like = cosine / largest_in_column(finding.table, 3);
  finding.verdict = verdict_of({as_usually_set > 2, like_for_like > 2});
  finding.reason = fmt::format(
      "Cosine's largest gradient is {:.2g} times that of rms with their usual floors, and {:.2f} "
      "times with the same floor.",
      as_usually_set, like_for_like);
  return finding;
}

Finding changing_winner_spikes(Bench& bench) {
  constexpr int64_t d = 16;
  constexpr double length = 40;
  Finding finding = {
      "A query of length 40 turns from one key to another, at right angles to it and as long. At "
      "45 degrees their logits, "
      "both 283 without QK-Norm, cross. The norm of the gradient of the output with respect to the "
      "query:",
      {{"degrees", "none", "rms"}}};
  const Tensor axes =
      (unsqueeze(arange(2, DType::i64, bench.device()), 1) == arange(d, DType::i64, bench.device()))
          .to(DType::f64);
  const Tensor k = reshape(length * axes, {1, 1, 2, d}), v = bench.random({1, 1, 2, d}, 1);
  const Tensor cotangent = bench.random({1, 1, 1, d}, 2);
  for (const double degrees : {35.0, 40.0, 44.0, 44.8, 45.0, 45.2, 46.0, 50.0, 55.0}) {
    const double angle = degrees * std::numbers::pi / 180;
    const Tensor q =
        matmul(tensor({std::cos(angle), std::sin(angle)}, {1, 2}, DType::f64, bench.device()), k)
            .set_requires_grad();
    finding.table.rows.push_back(
        {degrees, gradient_norm(attention(q, k, v), q, cotangent),
         gradient_norm(attention(rms_norm(q, {}), rms_norm(k, {}), v), q, cotangent)});
  }
  const auto spike = [&](size_t column) {
    return largest_in_column(finding.table, column) / finding.table.rows[2][column];
  };
  finding.verdict = verdict_of({spike(1) > 10});
  finding.reason = fmt::format(
      "At the crossing the gradient is {:.3g} times what it is one degree earlier without QK-Norm, "
      "and {:.3g} times with it.",
      spike(1), spike(2));
  return finding;
}

}  // namespace clearhead::experiments
