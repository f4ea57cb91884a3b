#include "tests/support.hpp"

TEST_CASE("a tied parameter is listed once, stepped once, and stays one after loading") {
  Embedding input(5, 3);
  Module output, model;
  const Tensor tied = output.add_parameter("weight", input.table);
  model.add_module("input", input);
  model.add_module("output", output);
  CHECK(model.parameters().size() == 1);

  model.load_weights({{"input.table", ones({5, 3})}});
  SGD optimizer({input.table, tied}, {.rate = 0.5});
  backward(sum(tied));
  optimizer.step();
  CHECK(&tied.storage() == &input.table.storage());
  CHECK(tied.to_vector() == Values(15, 0.5));
}

TEST_CASE("loading changes nothing unless everything matches") {
  const Linear layer(2, 3);
  const NamedTensors before = snapshot(layer.weights());
  CHECK_REFUSED(layer.load_weights({{"bias", ones({3})}}), "weight is missing");
  CHECK_REFUSED(layer.load_weights({{"bias", ones({3})}, {"weight", ones({2, 3})}}),
                "should be [3, 2]");
  CHECK_REFUSED(
      layer.load_weights({{"bias", ones({3})}, {"weight", ones({3, 2})}, {"x", ones({})}}),
      "x was not expected");
  check_all_close(layer.weights(), before, 0);
  CHECK_CLOSE(layer.forward(ones({2})), sum(layer.weight, {1}) + layer.bias, 1e-6);
}

TEST_CASE("the tiny GPT has its stated size and starting spread") {
  const GPT model;
  CHECK(model.parameter_count() ==
        256 * 128 + 128 + 4 * (4 * 128 * 128 + 3 * 128 * 352 + 2 * 128 + 2 * 32));
  const NamedTensors weights = model.weights();
  const auto spread = [&](const char* name) {
    return std::sqrt(mean(pow(weights.at(name), 2)).item());
  };
  CHECK(spread("blocks.1.attention.k") / 0.02 == doctest::Approx(1).epsilon(0.01));
  CHECK(spread("blocks.1.mlp.down") * std::sqrt(8) / 0.02 == doctest::Approx(1).epsilon(0.01));
  CHECK(weights.at("blocks.0.attention.q").to_vector() !=
        weights.at("blocks.1.attention.q").to_vector());
}

TEST_CASE("models with one seed share the starting value of every weight they have in common") {
  const NamedTensors standard = GPT({.layers = 1}, 5).weights();
  for (const GPTConfig& other : {GPTConfig{.layers = 1, .qk_norm = QKNormForm::none},
                                 GPTConfig{.layers = 1, .attention = AttentionKind::mla}}) {
    int shared = 0;
    for (const auto& named : GPT(other, 5).weights()) {
      if (!standard.contains(named.first)) continue;
      CHECK_CLOSE(named.second, standard.at(named.first), 0);
      ++shared;
    }
    CHECK(shared >= 8);
  }
  CHECK(GPT({.layers = 1}, 6).weights().at("embedding.table").to_vector() !=
        standard.at("embedding.table").to_vector());
}

TEST_CASE("a combination with no meaning is refused, with the reason") {
  const auto latent = [](GPTConfig config) {
    config.attention = AttentionKind::mla;
    return config;
  };
  CHECK_REFUSED(GPT({.width = 130}), "130 cannot be divided among 4 heads");
  CHECK_REFUSED(GPT({.width = 12}), "in pairs");
  CHECK_REFUSED(GPT({.kv_heads = 3}), "among 3 kv-heads");
  CHECK_REFUSED(GPT({.q_rank = 8}), "need mla");
  CHECK_REFUSED(GPT(latent({.kv_heads = 2})), "already share");
  CHECK_REFUSED(GPT(latent({.qk_norm_order = QKNormOrder::after_rope})), "only a part");
  CHECK_REFUSED(GPT(latent({.qk_norm = QKNormForm::cosine})), "cosine is not defined");
  CHECK_REFUSED(qk_clip(GPT({.layers = 1}), 100), "would undo");
  CHECK_REFUSED(qk_clip(GPT({.layers = 1, .qk_norm = QKNormForm::none, .softcap = 50}), 100),
                "never act");
}
