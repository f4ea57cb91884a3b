#include "tests/support.hpp"

namespace {

GPT unnormalised_model(int64_t kv_heads, AttentionKind attention) {
  GPT model({.vocabulary = 7,
             .layers = 1,
             .width = 16,
             .heads = 4,
             .kv_heads = kv_heads,
             .mlp = 8,
             .qk_norm = QKNormForm::none,
             .attention = attention});
  model.to(DType::f64);
  return model;
}

NamedTensors attention_weights(const GPT& model) { return model.blocks()[0].attention().weights(); }

Tensor per_head(const Tensor& matrix) { return reshape(matrix, {4, -1}); }

void run_hooks(const GPT& model, Pass& pass, const std::function<void()>& step) {
  model.run_step({model, pass, ones({}), ones({}, DType::boolean)}, step);
}

}  // namespace

TEST_CASE("z-loss adds its term to the objective, and not to the reported loss") {
  GPT model = unnormalised_model(4, AttentionKind::mha);
  const Tensor windows = randint(7, {2, 6}, RandomKey(1));
  const Tensor plain = model.loss(windows);
  const Tensor log_z = log(sum(exp(model.forward(slice(windows, 1, 0, -1))), {2}));
  model.add_stabiliser("z", z_loss(0.1));
  Pass pass;
  CHECK_CLOSE(model.loss(windows, pass), plain + 0.1 * mean(log_z * log_z), 1e-12);
  CHECK_CLOSE(pass.metric("loss"), plain, 0);
}

TEST_CASE("QK-Clip brings just the offending heads to the threshold, by the stated shares") {
  const std::tuple<int64_t, AttentionKind, std::map<std::string, double>> cases[] = {
      {4, AttentionKind::mha, {{"q", 0.5}, {"k", 0.5}}},
      {2, AttentionKind::mha, {{"q", 1}}},
      {4, AttentionKind::mla, {{"uq", 0.5}, {"uk", 0.5}, {"qr", 1}}}};
  for (const auto& row : cases) {
    GPT model = unnormalised_model(std::get<0>(row), std::get<1>(row));
    const Tensor ids = randint(7, {2, 6}, RandomKey(1));
    Pass pass{.statistics = true};
    model.forward(ids, pass);
    const Tensor largest = pass.metric("max_logit");
    const double threshold = mean(largest).item();
    const NamedTensors before = snapshot(attention_weights(model));

    model.add_stabiliser("clip", qk_clip(model, threshold));
    run_hooks(model, pass, [] {});
    CHECK(pass.metric("clipped_heads").item() == sum(largest > threshold).item());
    const Tensor gamma = reshape(minimum(threshold / largest, 1), {4, 1});
    NamedTensors expected = before;
    for (const auto& [name, power] : std::get<2>(row)) {
      expected[name] =
          reshape(per_head(before.at(name)) * pow(gamma, power), before.at(name).shape());
    }
    check_all_close(attention_weights(model), expected, 1e-12);
    model.forward(ids, pass);
    CHECK_CLOSE(pass.metric("max_logit"), minimum(largest, threshold), 1e-12);
  }
}

TEST_CASE("QuacK scales each matrix's update by the paper's factor") {
  const auto paper_factors = [](const NamedTensors& w) -> NamedTensors {
    const auto head = [&](const char* name) {
      return l2_norm(per_head(w.at(name)), {1}, keep_dims);
    };
    if (w.contains("q")) return {{"q", 1 / head("k")}, {"k", 1 / head("q")}};
    const Tensor dq = l2_norm(w.at("dq")), dkv = l2_norm(w.at("dkv")), kr = l2_norm(w.at("kr"));
    return {{"uq", 1 / (dq * head("uk") * dkv)},
            {"uk", 1 / (head("uq") * dq * dkv)},
            {"qr", 1 / (dq * kr)},
            {"kr", 1 / amax(head("qr") * dq)},
            {"dkv", 1 / amax(head("uq") * dq * head("uk"))},
            {"dq", minimum(1 / amax(head("uq") * head("uk") * dkv), 1 / amax(head("qr") * kr))}};
  };
  for (const AttentionKind kind : {AttentionKind::mha, AttentionKind::mla}) {
    GPT model = unnormalised_model(4, kind);
    const NamedTensors weights = attention_weights(model), at_start = paper_factors(weights);
    model.add_stabiliser("quack", quack(model, 0.3));
    uint64_t seed = 0;
    for (const auto& [name, w] : weights)
      w *= exp(noise(w.shape().with(w.rank() - 1, 1), ++seed) + 1);

    const NamedTensors now = paper_factors(weights);
    NamedTensors expected;
    for (const auto& [name, w] : weights) {
      const Tensor factor = now.contains(name) ? 0.3 * now.at(name) / at_start.at(name) : ones({});
      expected[name] = factor.rank() == 0 ? w + factor : reshape(per_head(w) + factor, w.shape());
    }
    Pass pass;
    run_hooks(model, pass, [&] {
      for (const auto& [name, w] : weights) w += 1;
    });
    check_all_close(weights, expected, 1e-11);
  }
}

TEST_CASE("FP8 counts what saturates and what flushes, and passes the gradient straight through") {
  const Tensor x = leaf(f64({0, 1e-4, -0x1p-10, 0x1p-9, 0.3, 448, 449, -1e6}, {1, 1, 1, 8}));
  Tensor q = x, k = ones_like(x);
  Pass pass{.statistics = true};
  fp8_queries_and_keys(Fp8::e4m3).on_queries_and_keys(q, k, {pass});
  CHECK(q.to_vector() == Values{0, 0, 0, 0x1p-9, 0.3125, 448, 448, -448});
  CHECK(pass.metric("fp8_saturated").item() == 2);
  CHECK(pass.metric("fp8_flushed").item() == 2);
  CHECK(grad(sum(q), {x})[0].to_vector() == Values(8, 1));
}
