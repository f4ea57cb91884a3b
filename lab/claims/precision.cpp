// Claims about low precision.
#include <cmath>

#include "lab/claims/experiments.hpp"

namespace clearhead::experiments {
namespace {

double relative_error(const Tensor& found, const Tensor& exact) {
  return (l2_norm(found - exact) / l2_norm(exact)).item();
}

// Every layer's, joined along the batch.
Tensor attention_logits_of(const GPT& trained, const Tensor& ids) {
  const NoGrad only_measuring;
  GPT model(trained.config());
  model.load_weights(trained.weights());
  model.to(trained.device());
  Tensors seen;
  Stabiliser watcher;
  watcher.on_logits = [&](const Tensor& logits, const Site&) { return seen.emplace_back(logits); };
  model.add_stabiliser("watcher", std::move(watcher));
  model.forward(ids);
  return cat(seen);
}

}  // namespace

Finding fp8_needs_qk_norm(Bench& bench) {
  Finding finding = {
      "Random q and k of 64 channels, of a given size, rounded to E4M3. The relative error of "
      "their logits, and the "
      "percentage of values that saturate or flush to zero:",
      {{"size", "error, none", "saturated", "flushed", "error, rms", "saturated", "flushed"}}};
  for (const double size : {1e-3, 1.0, 30.0, 1000.0}) {
    std::vector<double>& row = finding.table.rows.emplace_back(1, size);
    const Tensor projected = size * bench.random({2, 1, 256, 64}, 1);
    for (const Tensor& x : {projected, rms_norm(projected, {}, 1e-12)}) {
      const auto logits = [](const Tensor& qk) {
        return composed::attention_logits(slice(qk, 0, 0, 1), slice(qk, 0, 1, 2));
      };
      const Tensor rounded = round_to_fp8(x, Fp8::e4m3);
      row.insert(row.end(), {relative_error(logits(rounded), logits(x)),
                             100 * mean(abs(x) > 448).item(), 100 * mean(rounded == 0).item()});
    }
  }
  const auto& rows = finding.table.rows;
  const auto needs_it = [&](size_t row) { return rows[row][1] > 2 * rows[row][4]; };
  finding.verdict = verdict_of({needs_it(0), needs_it(1), needs_it(2), needs_it(3)});
  finding.reason = fmt::format(
      "Without QK-Norm the error is {:.1f} times as large at size 1, {:.0f} times at size 1,000 "
      "and {:.0f} times at size 0.001. With it, {:.2g}% "
      "of the values saturate, and {:.2g}% still flush to zero.",
      rows[1][1] / rows[1][4], rows[3][1] / rows[3][4], rows[0][1] / rows[0][4], rows[3][5],
      rows[3][6]);
  return finding;
}

// The claim holds if a real run's logits overflow without QK-Norm, and do not with it.
Finding overflow_in(Bench& bench, const Rounding& round) {
  Finding finding = {
      fmt::format("The held-out logits of {} at the learning rate {}, rounded to bf16. How "
                  "many overflow, and the percentage of "
                  "the softmax's weight that ends up on the wrong keys:",
                  bench.describe_runs(), high_rate),
      {{"QK-Norm", "max |logit|", "overflowed", "weight misplaced"}}};
  const Tensor ids = slice(bench.corpus().held_out_windows(0, 8), 1, 0, -1).to(bench.device());
  for (const QKNormForm form : {QKNormForm::none, QKNormForm::rms}) {
    const Tensor logits = attention_logits_of(bench.run(form, high_rate).model(), ids);
    const Tensor rounded = round(logits), places = arange(ids.size(1), DType::i64, bench.device());
    const auto weights = [&](const Tensor& s) {
      return softmax(where(places <= unsqueeze(places, 1), s, -HUGE_VAL));
    };
    finding.table.rows.push_back(
        {form == QKNormForm::rms ? 1.0 : 0.0, amax(abs(logits)).item(),
         sum(logical_not(isfinite(rounded))).item(),
         50 * mean(sum(abs(weights(rounded) - weights(logits)), {-1})).item()});
  }
  const auto& rows = finding.table.rows;
  finding.verdict = verdict_of({rows[0][2] > 0 && rows[1][2] == 0});
  finding.reason = fmt::format(
      "Without QK-Norm the logits reach {:.3g}, and {} overflow; bf16 goes up to 3e38. What they "
      "lose is "
      "precision: {:.2g}% of the weight is misplaced, against {:.2g}% with QK-Norm.",
      rows[0][1], rows[0][2], rows[0][3], rows[1][3]);
  return finding;
}

Finding bf16_overflows(Bench& bench) {
  return overflow_in(bench, [](const Tensor& x) { return x.to(DType::bf16).to(x.dtype()); });
}

}  // namespace clearhead::experiments
