#include "tests/support.hpp"

TEST_CASE("sampling at the ends of each setting's range") {
  const Values logits = log(f64({0.1, 0.6, 0.3})).to_vector();
  const auto shares = [&](const SamplingOptions& options) {
    Values counts(3);
    for (int i = 0; i < 90; ++i) ++counts.at(choose_token(logits, options, (i + 0.5) / 90));
    return counts;
  };
  CHECK(shares({}) == Values{9, 54, 27});
  CHECK(shares({.top_k = 1000}) == Values{9, 54, 27});
  CHECK(shares({.top_k = 2}) == Values{0, 60, 30});
  CHECK(shares({.top_p = 0.7}) == Values{0, 60, 30});
  CHECK(shares({.temperature = 1e9}) == Values{30, 30, 30});
  for (const SamplingOptions& greedy :
       {SamplingOptions{.temperature = 0}, {.temperature = 1e-300}, {.top_k = 1}, {.top_p = 0}}) {
    CHECK(shares(greedy) == Values{0, 90, 0});
  }
  CHECK_REFUSED(choose_token({1, std::nan("")}, {}, 0), "not finite");
}

TEST_CASE("greedy decoding equals full passes over the window in view, past the context too") {
  const GPT model({.vocabulary = 11, .layers = 2, .width = 8, .heads = 2, .mlp = 8, .context = 6});
  for (const auto& [name, weight] : model.weights())
    assign(weight, noise(weight.shape(), name.size()));
  for (std::vector<int64_t> tokens :
       {std::vector<int64_t>{3}, std::vector<int64_t>{1, 2, 3, 4, 5, 6}}) {
    for (const int64_t token : generate(model, tokens, {.max_tokens = 15, .temperature = 0})) {
      const Tensor window =
          slice(index_tensor(tokens, {1, std::ssize(tokens)}), 1, -6, std::ssize(tokens));
      CHECK(argmax(select(model.forward(window), 1, -1), 1).item() == token);
      tokens.push_back(token);
    }
  }
}

TEST_CASE("choosing a token without a full sort gives what a full sort would") {
  for (uint64_t trial = 0; trial < 60; ++trial) {
    const RandomKey key(trial);
    const Values logits =
        floor(noise({1500}, trial) * static_cast<double>(1 + trial % 5)).to_vector();  // with ties
    const SamplingOptions options = {.top_k = key.below(2, 0) * 300,
                                     .top_p = key.below(2, 1) == 0 ? 1 : 0.9};
    std::multimap<double, int64_t, std::greater<>> ranked;
    for (size_t token = 0; token < logits.size(); ++token) ranked.emplace(logits[token], token);
    if (options.top_k > 0) ranked.erase(std::next(ranked.begin(), options.top_k), ranked.end());
    const auto reaching = [&](double wanted) {
      double sum = 0;
      auto token = ranked.begin();
      while ((sum += std::exp(token->first)) < wanted && std::next(token) != ranked.end()) ++token;
      return std::pair(token->second, sum);
    };
    const double kept = reaching(options.top_p * reaching(HUGE_VAL).second).second,
                 draw = key.uniform(2);
    CHECK(choose_token(logits, options, draw) == reaching(draw * kept).first);
  }
}
