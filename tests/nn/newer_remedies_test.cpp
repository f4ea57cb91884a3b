#include "tests/support.hpp"

TEST_CASE(
    "each newer remedy has the logits and gradients of its formula in PyTorch, also from the "
    "cache") {
  for (const std::string name : {"gate1", "gate2", "sink1", "sink2", "sigma-reparam1",
                                 "scalable-softmax1", "qk-scale3", "post", "both"}) {
    INFO(name);
    const NamedTensors expected = fixture("remedies", name);
    GPT model({.vocabulary = 5,
               .layers = 1,
               .width = 6,
               .heads = 4,
               .kv_heads = 2,
               .head_size = 2,
               .mlp = 3,
               .qk_norm = name == "qk-scale3" ? QKNormForm::rms_fixed : QKNormForm::none,
               .norm_place = name == "post"   ? NormPlace::after
                             : name == "both" ? NormPlace::both
                                              : NormPlace::before,
               .window = 3});
    add_plugins(model, with_built_in_plugins(),
                {{name.substr(0, name.size() - 1), name.back() - '0'}});
    model.to(DType::f64);
    model.load_weights(under("weight", expected));
    const Tensor ids = expected.at("ids");
    backward(model.loss(ids));
    const NamedTensors gradients = model.gradients();
    for (const auto& entry : under("grad", expected))
      CHECK_CLOSE(gradients.at(entry.first), entry.second, 1e-9);

    const NoGrad only_decoding;
    KVCache cache;
    for (int64_t at = 0; at < 5; ++at) {
      Pass pass{.cache = &cache};
      CHECK_CLOSE(reshape(model.forward(slice(ids, 1, at, at + 1), pass), {5}),
                  select(expected.at("logits"), 0, at), 1e-9);
    }
  }
}

TEST_CASE("σReparam follows the largest singular value, once a step and never in evaluation") {
  GPT model({.layers = 1, .width = 2, .heads = 1, .mlp = 2});
  model.add_stabiliser("sigma", sigma_reparam(model));
  const NamedTensors weights = model.weights();
  const Tensor u = weights.at("sigma.blocks.0.mlp.up.u");
  assign(weights.at("blocks.0.mlp.up"), tensor({2, 0, 0, 1}, {2, 2}));
  assign(u, tensor({0.6, 0.8}, {1, 2}));
  model.forward(zeros({1, 2}, DType::i64));
  Pass pass;
  model.run_step({model, pass, {}, {}}, [] {});
  CHECK_CLOSE(u, tensor({3, 1}, {1, 2}) / std::sqrt(10), 1e-6);  // WᵀW u is (2.4, 0.8)
}

TEST_CASE("QuacK slows a shared key head by the largest of its own query heads") {
  GPT model(
      {.layers = 1, .width = 8, .heads = 4, .kv_heads = 2, .mlp = 2, .qk_norm = QKNormForm::none});
  const Tensor q = model.weights().at("blocks.0.attention.q"),
               k = model.weights().at("blocks.0.attention.k");
  for (const Tensor& matrix : {q, k}) assign(matrix, ones_like(matrix));
  model.add_stabiliser("quack", quack(model, 1));
  slice(q, 0, 2, 4) *= 4;  // query head 1, which reads key head 0
  slice(k, 0, 2, 4) *= 2;  // key head 1, which query heads 2 and 3 read
  const Tensor q_before = clone(q), k_before = clone(k);
  Pass pass;
  model.run_step({model, pass, {}, {}}, [&] {
    q += 1;
    k += 1;
  });
  CHECK(amax(reshape(q - q_before, {4, -1}), {1}).to_vector() == Values{1, 1, 0.5, 0.5});
  CHECK(amax(reshape(k - k_before, {2, -1}), {1}).to_vector() == Values{0.25, 1});
}

TEST_CASE("a user's flag keeps a name that a built-in remedy has taken since") {
  const Plugins all = with_built_in_plugins(
      {{{{"gate", "theirs"}}, [](const GPT&, const FlagValues&) { return Stabiliser(); }}});
  CHECK(std::count_if(all.begin(), all.end(),
                      [](const Plugin& plugin) { return plugin.name() == "gate"; }) == 1);
}

TEST_CASE("log_z and the probes are what their definitions give") {
  GPT model({.layers = 1, .width = 8, .heads = 2, .mlp = 4, .softcap = 0.5});
  Tensor q, k;
  Stabiliser spy;
  spy.on_queries_and_keys = [&](Tensor& queries, Tensor& keys, const Site& /*site*/) {
    q = queries;
    k = keys;
  };
  model.add_stabiliser("spy", std::move(spy));
  const Tensor windows = randint(256, {1, 6}, RandomKey(2));
  Pass pass{.statistics = true, .probes = true};
  model.loss(windows, pass);
  CHECK_CLOSE(pass.metric("log_z"), mean(logsumexp(model.forward(slice(windows, 1, 0, 5)), {-1})),
              1e-6);
  const Tensor places = arange(5, DType::i64), visible = unsqueeze(places, 1) >= places;
  const Tensor products = matmul(q, transpose(k, 2, 3));
  const Tensor cosines =
      products / l2_norm(q, {3}, keep_dims) / transpose(l2_norm(k, {3}, keep_dims), 2, 3);
  CHECK_CLOSE(pass.metric("qk_cosine"),
              mean(sum(where(visible, cosines, 0), {3}) / (places + 1), {2}), 1e-4);
  CHECK_CLOSE(pass.metric("max_logit_before_cap"),
              amax(where(visible, products / 2, -HUGE_VAL), {2, 3}), 1e-5);
}
