#include "tests/support.hpp"

namespace {

const BlockOptions small_block = {.attention = {.width = 8, .heads = 2}, .mlp = {.hidden = 6}};

struct EncoderDecoder : Module {
  EncoderDecoder()
      : encoder("encoder", {small_block, small_block}), decoder("decoder", {decoding()}) {
    add_module("", encoder);
    add_module("", decoder);
    to(DType::f64);
    const NoGrad only_setting;
    for (const Parameter& each : parameters())
      each.value += 0.3 * randn(each.value.shape(), DType::f64, RandomKey(0).fork(each.name));
  }

  static BlockOptions decoding() {
    BlockOptions block = small_block;
    block.causal = block.cross_attention = true;
    return block;
  }

  Tensor forward(const Tensor& source, const Tensor& target, Pass& pass,
                 const Tensor& mask = {}) const {
    return decoder.forward(target, pass, {.memory = {encoder.forward(source, pass, {mask}), mask}});
  }

  Stack encoder, decoder;
};

Tensor first_rows(const Tensor& x, int64_t count) { return slice(x, 1, 0, count); }

}  // namespace

TEST_CASE("a stack sees later tokens unless it is causal") {
  const Tensor x = noise({1, 5, 8}, 0, DType::f32);
  for (const bool causal : {false, true}) {
    BlockOptions block = small_block;
    block.causal = causal;
    const Stack stack("stack", {block});
    Pass pass;
    const Tensor whole = first_rows(stack.forward(x, pass), 3);
    CHECK(mismatch(whole, stack.forward(first_rows(x, 3), pass), 1e-6).empty() == causal);
  }
}

TEST_CASE("an encoder and a decoder pass gradcheck, with and without recomputation") {
  const EncoderDecoder model;
  const Tensor source = leaf(noise({2, 4, 8}, 1)), target = leaf(noise({2, 3, 8}, 2));
  Tensors inputs = {source, target};
  for (const Parameter& each : model.parameters()) inputs.push_back(each.value);
  const auto loss = [&](bool recompute) {
    Pass pass{.recompute = recompute};
    return sum(model.forward(source, target, pass) * noise({2, 3, 8}, 3));
  };
  const GradcheckResult result = gradcheck([&](const Tensors&) { return loss(false); }, inputs);
  CHECK_MESSAGE(bool(result), result.message);

  const Tensors expected = grad(loss(false), inputs);
  backward(loss(true));
  for (size_t i = 0; i < inputs.size(); ++i) CHECK_CLOSE(inputs[i].grad(), expected[i], 1e-12);
}

TEST_CASE("masked keys change nothing, in self-attention or across") {
  const EncoderDecoder model;
  const Tensor source = noise({1, 5, 8}, 1), target = noise({1, 3, 8}, 2);
  Pass pass;
  CHECK_CLOSE(model.forward(source, target, pass, reshape(arange(5) < 3, {1, 1, 1, 5})),
              model.forward(first_rows(source, 3), target, pass), 1e-12);
}

TEST_CASE("each attention layer keeps its own statistics, under its name") {
  const EncoderDecoder model;
  Pass pass{.statistics = true};
  model.forward(noise({1, 5, 8}, 1), noise({1, 1, 8}, 2), pass);
  CHECK(pass.metrics.at("entropy").names ==
        std::vector<std::string>{"encoder.0.attention", "encoder.1.attention",
                                 "decoder.0.attention", "decoder.0.cross"});
  const Tensor entropy = pass.metric("entropy");
  REQUIRE(entropy.shape() == Shape{4, 2});
  CHECK_CLOSE(select(entropy, 0, 2), zeros({2}), 1e-6);  // one query, which sees only itself
  CHECK(amin(select(entropy, 0, 3)).item() > 0.1);
  CHECK(amin(pass.metric("logit_bound") - pass.metric("max_logit")).item() >= 0);
}

TEST_CASE("a decoder with a cache gives what it gives for the whole target") {
  const EncoderDecoder model;
  const NoGrad only_decoding;
  const Tensor source = noise({2, 4, 8}, 1), target = noise({2, 3, 8}, 2);
  Pass whole;
  const Tensor expected = model.forward(source, target, whole);
  KVCache cache;
  for (int64_t i = 0; i < 3; ++i) {
    Pass pass{.cache = &cache};
    CHECK_CLOSE(model.forward(source, slice(target, 1, i, i + 1), pass),
                slice(expected, 1, i, i + 1), 1e-12);
  }
}

TEST_CASE("the hook on the values sees every attention layer, and its result is what is mixed") {
  EncoderDecoder model;
  const Tensor source = noise({1, 4, 8}, 1), target = noise({1, 3, 8}, 2);
  std::vector<std::string> seen;
  Stabiliser blind;
  blind.on_values = [&](const Tensor& v, const Site& site) {
    seen.push_back(fmt::format("{} {}", site.name(), v.size(2)));
    return site.name().ends_with("cross") ? v * 0 : v;
  };
  model.decoder.add_stabiliser("blind", std::move(blind));
  Pass pass;
  const Tensor output = model.forward(source, target, pass);
  CHECK(seen == std::vector<std::string>{"decoder.0.attention 3", "decoder.0.cross 4"});
  CHECK_CLOSE(model.forward(noise({1, 4, 8}, 5), target, pass), output, 0);
}

TEST_CASE("a stack refuses what has no meaning") {
  Pass pass;
  CHECK_REFUSED(Stack("decoder", {EncoderDecoder::decoding()}).forward(ones({1, 2, 8}), pass),
                "needs a memory");
  CHECK_REFUSED(Stack("", {small_block}), "needs a name");
}
