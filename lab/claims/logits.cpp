// Claims about what QK-Norm does to the logits.
#include <algorithm>
#include <cmath>

#include "lab/claims/experiments.hpp"
#include "nn/attention/qk_norm.hpp"

namespace clearhead::experiments {
namespace {

// The logits of one head whose first token is at `position`. Gains are those of the form `rms`,
// or undefined to leave them at 1.
Tensor head_logits(GPTConfig config, const QueriesAndKeys& x, const QueriesAndKeys& gains,
                   int64_t position) {
  const Device device = x.q.device();
  config.head_size = x.q.size(3);
  const std::unique_ptr<QKNorm> qk_norm = make_qk_norm(config.resolved());
  qk_norm->to(DType::f64);
  qk_norm->to(device);
  if (gains.q.defined()) qk_norm->load_weights({{"q_gain", gains.q}, {"k_gain", gains.k}});
  const Tensor positions = arange(x.q.size(2), DType::i64, device) + position;
  const auto [q, k] = qk_norm->forward(x, rope_angles(positions, config.head_size, DType::f64));
  return composed::attention_logits(q, k, {.scale = qk_norm->scale()});
}

Tensor logits_token_by_token(const GPT& model, const Tensor& ids, KVCache& cache) {
  Tensors steps;
  for (int64_t t = 0; t < ids.size(1); ++t) {
    Pass pass{.cache = &cache};
    steps.push_back(model.forward(slice(ids, 1, t, t + 1), pass));
  }
  return cat(steps, 1);
}

}  // namespace

Finding logits_follow_weight_norms(Bench& bench) {
  Finding finding = {
      "One head of size 32 on random inputs, with W_q and W_k both multiplied by c. The largest "
      "logit, in size:",
      {{"c", "none", "none / c^2", "rms"}}};
  const Tensor x = bench.random({1, 1, 16, 64}, 1);
  const Tensor w_q = bench.random({32, 64}, 2) / 8, w_k = bench.random({32, 64}, 3) / 8;
  for (const double c : {1, 10, 100}) {
    const QueriesAndKeys projected = {linear(x, w_q * c), linear(x, w_k * c)};
    const double plain = largest(head_logits({.qk_norm = QKNormForm::none}, projected, {}, 0));
    finding.table.rows.push_back(
        {c, plain, plain / (c * c), largest(head_logits({}, projected, {}, 0))});
  }
  const auto power_of_c = [&](size_t column) {
    return std::log(finding.table.rows[2][column] / finding.table.rows[0][column]) / std::log(100);
  };
  finding.verdict = verdict_of({std::abs(power_of_c(1) - 2) < 0.01});
  finding.reason =
      fmt::format("The logits grow as c to the power {:.3f} without QK-Norm, and {:.3f} with it.",
                  power_of_c(1), power_of_c(3));
  return finding;
}

Finding logits_are_bounded(Bench& bench) {
  constexpr int64_t d = 32;
  const double root_d = std::sqrt(d);
  Finding finding = {
      fmt::format(
          "The form rms with d = {}, so √d = {:.3f}. Row 1: unit gains, and q = k, the "
          "worst case. Row 2: a gain "
          "of 3 on channel 0 of q and on its RoPE partner in k, which the rotation brings "
          "together. Row 3: {}, "
          "at the learning rate {}. The last two columns are √d·‖γ_q‖∞·‖γ_k‖∞ and √d·‖γ_q⊙γ_k‖∞.",
          d, root_d, bench.describe_runs(), high_rate),
      {{"row", "largest logit", "with gains", "tighter"}}};
  const auto add_row = [&](double measured, const QueriesAndKeys& gains) {
    finding.table.rows.push_back({static_cast<double>(finding.table.rows.size() + 1), measured,
                                  root_d * largest(gains.q) * largest(gains.k),
                                  root_d * largest(gains.q * gains.k)});
  };
  const Tensor unit = ones({d}, DType::f64, bench.device()),
               x = 100 * bench.random({1, 1, 16, d}, 1);
  add_row(largest(head_logits({}, {x, x}, {}, 0)), {unit, unit});

  const auto channel = [&](int64_t i) {
    return (arange(d, DType::i64, bench.device()) == i).to(DType::f64);
  };
  const QueriesAndKeys gains = {1 + 2 * channel(0), 1 + 2 * channel(d / 2)};
  const QueriesAndKeys partners = {expand(channel(0), x.shape()),
                                   expand(channel(d / 2), x.shape())};
  add_row(largest(head_logits({}, partners, gains, 0)), gains);

  const Trainer& trainer = *bench.run(QKNormForm::rms, high_rate).trainer;
  const Tensor by_layer =
      amax(trainer.measure({bench.corpus().held_out_windows(0, 12)}, false).at("max_logit"), {1});
  const NamedTensors weights = trainer.model().weights();
  const std::string prefix =
      fmt::format("blocks.{}.attention.qk_norm.", argmax(by_layer, 0).item());
  add_row(amax(by_layer).item(), {weights.at(prefix + "q_gain"), weights.at(prefix + "k_gain")});

  const auto& rows = finding.table.rows;
  const auto rows_within = [&](size_t column) {
    return std::count_if(rows.begin(), rows.end(),
                         [&](const auto& row) { return row[1] <= row[column] * (1 + 1e-6); });
  };
  finding.verdict = verdict_of({rows[0][1] <= root_d, rows[2][1] <= root_d});
  finding.reason = fmt::format(
      "At unit gain the logits reach {:.3f}·√d, and with learned gains {:.1f}·√d. The bound with "
      "gains holds in {} of 3 rows, and the tighter one in {}.",
      rows[0][1] / root_d, rows[2][1] / root_d, rows_within(2), rows_within(3));
  return finding;
}

Finding entropy_cannot_collapse(Bench& bench) {
  constexpr int64_t keys = 4096;
  Finding finding = {
      "One query and 4,096 keys, normalised at unit gain. m keys point along the query and the "
      "rest against it. "
      "The least entropy that the attention kernel reports over m, in nats, beside the formula's "
      "floor:",
      {{"d", "m", "measured", "floor"}}};
  for (const int64_t d : {16, 64, 128}) {
    const Tensor q = rms_norm(bench.random({1, 1, 1, d}, 1), {}, 0);
    std::vector<double> row = {static_cast<double>(d), 0, HUGE_VAL,
                               entropy_floor(std::sqrt(d), keys)};
    for (int winners = 1; winners <= 16; ++winners) {
      const Tensor k =
          where(unsqueeze(arange(keys, DType::i64, bench.device()) < winners, 1), q, -q);
      const double entropy = attention_with_statistics(q, k, k).entropy.item();
      if (entropy >= row[2]) continue;
      row[1] = winners;
      row[2] = entropy;
    }
    finding.table.rows.push_back(row);
  }
  const auto& rows = finding.table.rows;
  constexpr double collapsed = 0.1;
  finding.verdict =
      verdict_of({rows[0][2] > collapsed, rows[1][2] > collapsed, rows[2][2] > collapsed});
  finding.reason = fmt::format(
      "Counting under {} nats as collapsed: the entropy can fall to {:.2f} at d = 16, to {:.2g} at "
      "d = 64 and to {:.2g} at d = 128.",
      collapsed, rows[0][2], rows[1][2], rows[2][2]);
  return finding;
}

Finding order_is_a_detail(Bench& bench) {
  constexpr int64_t d = 16;
  Finding finding = {
      "The largest change in a logit when the order is swapped, and when the text is moved 100 "
      "positions on. "
      "Row 1: rms, with gains equal within each rotated pair. Row 2: rms with free gains. Row 3: "
      "layernorm at unit gain.",
      {{"row", "order swapped", "moved, before RoPE", "moved, after RoPE"}}};
  const QueriesAndKeys x = {bench.random({1, 1, 8, d}, 1), bench.random({1, 1, 8, d}, 2)};
  const auto add_row = [&](QKNormForm form, const QueriesAndKeys& gains) {
    const auto logits = [&](QKNormOrder order, int64_t position) {
      return head_logits({.qk_norm = form, .qk_norm_order = order}, x, gains, position);
    };
    const auto moved = [&](QKNormOrder order) {
      return largest(logits(order, 100) - logits(order, 0));
    };
    finding.table.rows.push_back(
        {static_cast<double>(finding.table.rows.size() + 1),
         largest(logits(QKNormOrder::before_rope, 0) - logits(QKNormOrder::after_rope, 0)),
         moved(QKNormOrder::before_rope), moved(QKNormOrder::after_rope)});
  };
  const auto gain = [&](int64_t size, uint64_t seed) {
    return 1 + 0.3 * bench.random({size}, seed);
  };
  add_row(QKNormForm::rms,
          {cat({gain(d / 2, 3), gain(d / 2, 3)}), cat({gain(d / 2, 4), gain(d / 2, 4)})});
  add_row(QKNormForm::rms, {gain(d, 3), gain(d, 4)});
  add_row(QKNormForm::layernorm, {});

  const auto& rows = finding.table.rows;
  finding.verdict = verdict_of({rows[0][1] < 1e-9, rows[1][1] < 1e-9, rows[2][1] < 1e-9});
  finding.reason = fmt::format(
      "The orders differ by {:.1g} with paired gains, and by {:.2g} with free ones. After RoPE, "
      "absolute position moves a logit by {:.2g} "
      "with free gains, and by {:.2g} with centring alone.",
      rows[0][1], rows[1][1], rows[1][3], rows[2][3]);
  return finding;
}

Finding absorption_is_prevented(Bench& bench) {
  Finding finding = {
      "A tiny GPT with random gains decodes 24 tokens from its cache, in f64. Its logits' largest "
      "distance from those of "
      "a full pass, and the numbers cached for each token and layer:",
      {{"latent", "QK-Norm", "difference", "numbers cached"}}};
  const NoGrad only_decoding;
  const Tensor ids = randint(byte_vocabulary, {1, 24}, RandomKey(1)).to(bench.device());
  for (const auto& [latent, normalised] : {std::pair(0, 1), std::pair(1, 0), std::pair(1, 1)}) {
    const GPT model({.qk_norm = normalised != 0 ? QKNormForm::rms : QKNormForm::none,
                     .attention = latent != 0 ? AttentionKind::mla : AttentionKind::mha});
    model.to(DType::f64);
    model.to(bench.device());
    for (const Parameter& parameter : model.parameters()) {
      if (parameter.role == Role::gain)
        parameter.value +=
            0.3 * bench.random(parameter.value.shape(), RandomKey(0).fork(parameter.name).bits(0));
    }
    KVCache cache;
    const double difference =
        largest(logits_token_by_token(model, ids, cache) - model.forward(ids));
    const int64_t numbers =
        cache.bytes() / size_of(DType::f64) / cache.length() / model.config().layers;
    finding.table.rows.push_back({static_cast<double>(latent), static_cast<double>(normalised),
                                  difference, static_cast<double>(numbers)});
  }
  const auto& rows = finding.table.rows;
  finding.verdict = verdict_of({rows[2][2] > 1e-9 || rows[2][3] >= rows[0][3]});
  finding.reason = fmt::format(
      "With QK-Norm, absorbed decoding is within {:.1g} of the full pass, and caches {} numbers: "
      "{} more than without, against {} for plain keys and values.",
      rows[2][2], rows[2][3], rows[2][3] - rows[1][3], rows[0][3]);
  return finding;
}

}  // namespace clearhead::experiments
