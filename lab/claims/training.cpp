// Claims that take training runs to test.
#include <algorithm>
#include <cmath>

#include "lab/claims/experiments.hpp"
#include "lab/inference/patterns.hpp"
#include "lab/records/head_watch.hpp"
#include "lab/records/results.hpp"

namespace clearhead::experiments {
namespace {

constexpr std::array tested_rates = {3e-3, 1e-2, 3e-2, high_rate};

double final_loss(const Bench::Run& run) {
  RunResult result;
  result.status = run.summary.status_name();
  result.val_loss = run.summary.val_loss;
  result.untrained_loss = run.summary.initial_loss;
  return result.capped_loss();
}

}  // namespace

Finding higher_rates_work(Bench& bench) {
  Finding finding = {
      fmt::format("The held-out loss and largest logit of {}:", bench.describe_runs()),
      {{"rate", "loss, none", "max logit", "loss, rms", "max logit"}}};
  double best = HUGE_VAL;
  for (const double rate : tested_rates) {
    std::vector<double>& row = finding.table.rows.emplace_back(1, rate);
    for (const QKNormForm form : {QKNormForm::none, QKNormForm::rms}) {
      const Bench::Run& run = bench.run(form, rate);
      row.insert(row.end(), {final_loss(run), run.summary.max_logit});
      best = std::min(best, final_loss(run));
    }
  }
  const auto highest_good_rate = [&](size_t column) {
    double highest = 0;
    for (const std::vector<double>& row : finding.table.rows)
      highest = row[column] < best + 0.1 ? row[0] : highest;
    return highest;
  };
  finding.verdict = verdict_of({highest_good_rate(3) > highest_good_rate(1)});
  finding.reason = fmt::format(
      "The highest learning rate that ends within 0.1 nats of the best run is {} without QK-Norm, "
      "and {} "
      "with it.",
      highest_good_rate(1), highest_good_rate(3));
  return finding;
}

Finding warmup_and_clipping_suffice(Bench& bench) {
  const Bench::Run& plain = bench.run(QKNormForm::none, high_rate);
  const Bench::Run& normalised = bench.run(QKNormForm::rms, high_rate);
  const RunSetup& settings = plain.trainer->settings();
  Finding finding = {
      fmt::format(
          "At the learning rate {}, with {} steps of warm-up and gradients clipped at {}: {}. v is "
          "AdamW's mean second moment over W_q and W_k.",
          high_rate, settings.warmup, settings.clip, bench.describe_runs()),
      {{"step", "max logit, none", "grad norm", "v", "max logit, rms", "grad norm", "v"}}};
  for (const size_t step : {1, 10, 20, 50, 100, 200, 400}) {
    if (step > std::min(plain.history.size(), normalised.history.size())) break;
    std::vector<double>& row = finding.table.rows.emplace_back(1, step);
    for (const Bench::Run* run : {&plain, &normalised}) {
      const Measurements& measured = run->history[step - 1];
      row.insert(row.end(), {amax(measured.at("max_logit")).item(), measured.at("grad_norm").item(),
                             run->second_moments[step - 1]});
    }
  }
  finding.verdict = verdict_of(
      {plain.summary.max_logit < 1000, final_loss(plain) < final_loss(normalised) + 0.1});
  finding.reason = fmt::format(
      "With both but no QK-Norm, the largest logit ends at {:.3g} and the loss at {:.2f}. With "
      "QK-Norm as well they end at {:.3g} and {:.2f}.",
      plain.summary.max_logit, final_loss(plain), normalised.summary.max_logit,
      final_loss(normalised));
  return finding;
}

Finding collapsed_heads_pick_sinks(Bench& bench) {
  Finding finding = {
      fmt::format(
          "Where the heads look in {} at the learning rate {} without QK-Norm. The percentage of "
          "each head's weight on the first token, on "
          "punctuation (full stops and line ends), on spaces, and on the query's own token "
          "or the one before. Under {} nats counts as collapsed.",
          bench.describe_runs(), high_rate, sharp_entropy),
      {{"layer", "head", "entropy", "first", "punctuation", "spaces", "self or previous"}}};
  const Tensor ids = slice(bench.corpus().held_out_windows(0, 24), 1, 0, -1).to(bench.device());
  const Tensor key_ids = reshape(ids, {ids.size(0), 1, 1, ids.size(1)});
  const Tensor keys = arange(ids.size(1), DType::i64, bench.device());
  const Tensor is_punctuation = logical_or(key_ids == '.', key_ids == '\n');
  const Tensors places = {keys == 0, is_punctuation, key_ids == ' ',
                          unsqueeze(keys, 1) - keys <= 1};
  const auto by_head = [](const Tensor& x) { return mean(sum(x, {3}), {0, 2}).to_vector(); };

  int collapsed = 0, settled = 0;
  double layer = 0;
  for (const Tensor& p : attention_patterns(bench.run(QKNormForm::none, high_rate).model(), ids)) {
    const std::vector<double> entropy = by_head(-p * log(where(p == 0, 1, p)));
    const std::vector<double> on_either = by_head(p * logical_or(keys == 0, is_punctuation));
    for (size_t head = 0; head < entropy.size(); ++head) {
      std::vector<double> row = {layer, static_cast<double>(head), entropy[head]};
      for (const Tensor& place : places) row.push_back(std::round(100 * by_head(p * place)[head]));
      finding.table.rows.push_back(row);
      collapsed += entropy[head] < sharp_entropy ? 1 : 0;
      settled += entropy[head] < sharp_entropy && on_either[head] > 0.5 ? 1 : 0;
    }
    ++layer;
  }
  finding.verdict = verdict_of({settled > 0, settled > 0 && settled == collapsed});
  finding.reason = fmt::format(
      "{} of the {} heads collapsed, and {} of those put most of their weight on the first token "
      "or on punctuation.",
      collapsed, finding.table.rows.size(), settled);
  return finding;
}

}  // namespace clearhead::experiments
