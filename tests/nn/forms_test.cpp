// What must hold for every form of attention.
#include "lab/checks/model_checks.hpp"
#include "lab/claims/claims.hpp"
#include "tests/support.hpp"

namespace {

std::vector<ModelCase> forms_and_rounding() {
  std::vector<ModelCase> table = model_table({});
  for (const ModelCase& model : model_table({})) {
    if (contains(model.name, "rms, mla") || contains(model.name, "none, before-rope, grouped")) {
      table.push_back({model.name + ", fp8", model.config, {{"qk-precision", 1}}});
    }
  }
  return table;
}

// Decodes in uneven pieces: a prompt, single tokens, and then several at once.
Tensor cached_logits(const GPT& model, const Tensor& ids, KVCache& cache) {
  Tensors pieces;
  for (const Tensor& piece : split(ids, {3, 1, 1, 1, 1, 4}, 1)) {
    Pass pass{.cache = &cache};
    pieces.push_back(model.forward(piece, pass));
  }
  return cat(pieces, 1);
}

}  // namespace

TEST_CASE("cached, absorbed and full-pass logits are equal") {
  const NoGrad scope;
  for (const ModelCase& form : forms_and_rounding()) {
    INFO(form.name);
    const std::unique_ptr<GPT> model = randomised_model(form, with_built_in_plugins());
    const Tensor ids = randint(7, {2, 11}, RandomKey(1));
    KVCache cache;
    CHECK_CLOSE(cached_logits(*model, ids, cache), model->forward(ids), 1e-11);

    const GPTConfig& c = model->config();
    const int64_t latent = c.kv_rank + c.rope_dim + (c.qk_norm == QKNormForm::rms ? c.heads : 0);
    if (c.attention == AttentionKind::mla && form.flags.empty())
      CHECK(cache.bytes() == ids.numel() * c.layers * latent * 8);
  }
}

TEST_CASE("absorbed decoding goes through a stabiliser's hooks and the soft-cap too") {
  const NoGrad scope;
  GPT model({.vocabulary = 7,
             .layers = 2,
             .width = 8,
             .heads = 2,
             .softcap = 2,
             .attention = AttentionKind::mla});
  model.to(DType::f64);
  const Tensor ids = randint(7, {2, 11}, RandomKey(1));
  const Tensor plain = model.forward(ids);
  Stabiliser sharpen;
  sharpen.on_logits = [](const Tensor& logits, const Site& /*site*/) { return 3 * logits; };
  sharpen.on_weights = [](const Tensor& weights, const Site& /*site*/) {
    return weights * weights;
  };
  model.add_stabiliser("sharpen", std::move(sharpen));
  KVCache cache;
  CHECK_CLOSE(cached_logits(model, ids, cache), model.forward(ids), 1e-11);
  CHECK_FALSE(mismatch(model.forward(ids), plain, 1e-4).empty());
  CHECK(model.logit_bound().to_vector() == Values(4, 2));  // the hook voids all but the cap's
}

TEST_CASE("at unit gain each form has its stated bound") {
  using enum QKNormForm;
  const std::pair<QKNormForm, double> bounds[] = {{rms, 4},
                                                  {rms_fixed, 4},
                                                  {layernorm, 4},
                                                  {layernorm_per_head, 4},
                                                  {rms_full, std::sqrt(4 * 2 * 16)},
                                                  {cosine, 10},
                                                  {l2, std::log2(64 * 63)}};
  for (const auto& bound : bounds) {
    const GPT model({.layers = 1, .width = 64, .kv_heads = 2, .qk_norm = bound.first});
    CHECK_CLOSE(model.logit_bound(), full({1, 4}, bound.second), 1e-6);
  }
  CHECK_CLOSE(GPT({.layers = 1, .width = 64, .attention = AttentionKind::mla}).logit_bound(),
              full({1, 4}, std::sqrt(16 + 8)), 1e-6);
  CHECK_FALSE(GPT({.layers = 1, .qk_norm = none}).logit_bound().defined());
}

TEST_CASE(
    "for random weights, gains and positions, logits keep within the bound and rows above the "
    "entropy floor") {
  const NoGrad scope;
  for (const ModelCase& form : model_table({})) {
    if (form.config.qk_norm == QKNormForm::none) continue;
    double nearest = 0;
    for (uint64_t seed = 0; seed < 12; ++seed) {
      INFO(form.name, ", seed ", seed);
      const RandomKey key(seed);
      const std::unique_ptr<GPT> model = randomised_model(form, {}, seed);
      for (const Parameter& parameter : model->parameters()) {
        if (parameter.role == Role::hidden) parameter.value *= std::pow(10, key.below(5, 0) - 1);
      }
      const SelfAttention& module = model->blocks()[0].attention();
      Tensor logits, weights;
      Stabiliser recorder;
      recorder.on_logits = [&](const Tensor& x, const Site& /*site*/) { return logits = x; };
      recorder.on_weights = [&](const Tensor& x, const Site& /*site*/) { return weights = x; };
      constexpr int64_t length = 12;
      Pass pass;
      module.forward(
          noise({4, length, 6}, seed),
          {{pass},
           rope_angles(randint(100'000, {length}, key), module.options().rotary_size(), DType::f64),
           {.causal = true},
           {&recorder, 1}});

      const Values bound = module.logit_bound().to_vector(),
                   largest = amax(abs(logits), {0, 2, 3}).to_vector();
      const Values entropy =
          amin(-sum(weights * log(where(weights == 0, 1, weights)), {3}), {0}).to_vector();
      for (size_t head = 0; head < bound.size(); ++head) {
        CHECK(largest[head] <= bound[head] * (1 + 1e-12));
        nearest = std::max(nearest, largest[head] / bound[head]);
        for (int64_t row = 0; row < length; ++row)
          CHECK(entropy[head * length + row] >= entropy_floor(bound[head], row + 1) - 1e-12);
      }
    }
    CHECK_MESSAGE(nearest > 0.4, form.name);  // or the bound could be any large number
  }
}

TEST_CASE("the entropy floor has its published values") {
  CHECK(entropy_floor(4, 4096) == doctest::Approx(3.395).epsilon(1e-4));
  CHECK(entropy_floor(8, 4096) / 7.83e-3 == doctest::Approx(1).epsilon(1e-3));
  CHECK(entropy_floor(std::sqrt(128), 4096) / 1.44e-5 == doctest::Approx(1).epsilon(2e-3));
}

TEST_CASE("the forms with no outside oracle follow their definitions") {
  const Tensor q = noise({2, 4, 5, 6}, 1), k = noise({2, 2, 5, 6}, 2);
  const auto logits_of = [&](QKNormForm form) {
    const auto qk_norm =
        make_qk_norm(GPTConfig{.width = 24, .kv_heads = 2, .qk_norm = form, .eps = 0}.resolved());
    qk_norm->to(DType::f64);
    const QueriesAndKeys normalised = qk_norm->forward({q, k}, {});
    return composed::attention_logits(normalised.q, normalised.k, {.scale = qk_norm->scale()});
  };
  const auto cosines = [](const Tensor& a, const Tensor& b) {
    return composed::attention_logits(a / l2_norm(a, {3}, keep_dims),
                                      b / l2_norm(b, {3}, keep_dims), {.scale = 1});
  };
  CHECK_CLOSE(logits_of(QKNormForm::rms_fixed), std::sqrt(6) * cosines(q, k), 1e-12);
  CHECK_CLOSE(logits_of(QKNormForm::l2), std::log2(64 * 63) * cosines(q, k), 1e-7);
  CHECK_CLOSE(logits_of(QKNormForm::layernorm),
              std::sqrt(6) * cosines(q - mean(q, {3}, keep_dims), k - mean(k, {3}, keep_dims)),
              1e-12);
}
