// What a copy, a move and an assignment mean, for each class that holds tensors.
#include "tests/support.hpp"

static_assert(!std::is_copy_constructible_v<GPT> && std::is_move_constructible_v<GPT>);
static_assert(!std::is_copy_constructible_v<Linear> && !std::is_copy_constructible_v<Stabiliser>);
static_assert(!std::is_copy_constructible_v<AdamW> && !std::is_move_constructible_v<AdamW>);

TEST_CASE("a copy of a cache goes its own way, and one that was moved from is empty") {
  const NoGrad only_decoding;
  for (const AttentionKind attention : {AttentionKind::mha, AttentionKind::mla}) {
    const GPT model({.layers = 1, .width = 8, .heads = 2, .mlp = 8, .attention = attention});
    const auto feed = [&](KVCache* cache, const std::vector<int64_t>& ids) {
      Pass pass{.cache = cache, .last_logits_only = true};
      return model.forward(index_tensor(ids, {1, std::ssize(ids)}), pass);
    };
    KVCache a, assigned;
    feed(&a, {1, 2, 3});
    KVCache copied = assigned = a;
    feed(&a, {10});
    feed(&copied, {200});
    feed(&assigned, {100});
    CHECK_CLOSE(feed(&a, {11}), feed(nullptr, {1, 2, 3, 10, 11}), 1e-5);
    CHECK_CLOSE(feed(&copied, {7}), feed(nullptr, {1, 2, 3, 200, 7}), 1e-5);
    CHECK(KVCache(std::move(a)).length() == 5);
    CHECK_CLOSE(feed(&a, {4}), feed(nullptr, {4}), 1e-5);  // NOLINT(bugprone-use-after-move)
    model.to(DType::f64);
    CHECK_REFUSED(feed(&a, {5}), "dtype");
  }
}

TEST_CASE(
    "a replaced weight is the one that is listed and trained, wherever its module has moved") {
  struct Net : Module {
    Net() {
      add_module("words", words);
      add_module("head", head);
    }
    Embedding words{3, 2};
    Linear head{2, 3};
  };
  Net first;
  Net net = std::move(first);
  SGD stale(net.parameters());
  const Tensor w = ones({3, 2});
  net.head.weight = w;
  CHECK(net.parameters()[1].value.is(w));
  CHECK(net.head.parameters()[0].value.is(w));
  CHECK_REFUSED(stale.step(), "head.weight has since been moved, replaced");

  SGD optimizer(net.parameters(), {.rate = 0.5});
  backward(sum(net.head.forward(ones({2}))));
  optimizer.step();
  CHECK(net.head.weight.to_vector() == Values(6, 0.5));

  net.head.weight = net.words.table;
  net.head.bias = {};
  CHECK(net.parameter_count() == 6);
  net.head = Linear(2, 3);
  CHECK(net.weights().at("head.bias").to_vector() == net.head.bias.to_vector());
}

TEST_CASE("a GPT that was moved from says so") {
  GPT model({.layers = 1});
  const GPT taken = std::move(model);
  CHECK_REFUSED(model.logit_bound(), "moved from");  // NOLINT(bugprone-use-after-move)
}
