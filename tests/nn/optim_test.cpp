#include "tensor/backend.hpp"
#include "tests/support.hpp"

TEST_CASE("the clipping norm does not overflow") {
  const Tensor w = leaf(zeros({100}));
  const SGD optimizer({w});
  assign(w.grad(), 1e20);
  CHECK(optimizer.clip_grad_norm(1).item() == doctest::Approx(1e21));
  CHECK_CLOSE(w.grad(), full({100}, 0.1), 1e-6);
  optimizer.clip_grad_norm(2);
  CHECK_CLOSE(w.grad(), full({100}, 0.1), 1e-6);
}

// A step slows down only where it meets subnormal numbers, so their absence is what is tested.
TEST_CASE(
    "under zero gradients Adam's moments are never subnormal, matrices decay and gains do not") {
  const Tensor matrix = leaf(ones({3, 7})), gain = leaf(ones({5}));
  AdamW optimizer({matrix, gain}, {.rate = 1e-3, .weight_decay = 0.1});
  assign(matrix.grad(), 1e-3);
  int subnormal = 0;
  for (int step = 0; step < 2500; ++step) {
    optimizer.step();
    optimizer.zero_grad();
    for (const auto& [name, moment] : optimizer.state()) {
      subnormal +=
          std::fpclassify(static_cast<float>(moment.to_vector()[0])) == FP_SUBNORMAL ? 1 : 0;
    }
  }
  CHECK(subnormal == 0);
  CHECK(amax(optimizer.state().at("mean_square.0")).item() == 0);
  CHECK(gain.to_vector() == Values(5, 1));
  CHECK(matrix.to_vector()[0] == doctest::Approx(std::pow(1 - 1e-4, 2500)).epsilon(0.01));
}

#ifdef __SSE__
TEST_CASE("FlushSubnormals reaches every thread, and only while it lives") {
  const Tensor tiny = full({100'000}, 1e-30);
  {
    const FlushSubnormals scope;
    CHECK(amax(tiny * 1e-10 * 1e10).item() == 0);
  }
  CHECK(amin(tiny * 1e-10 * 1e10).item() > 0);
}
#endif

TEST_CASE("a false gate leaves the weights and the state of every optimizer alone") {
  const std::function<std::unique_ptr<Optimizer>(const Parameters&)> makers[] = {
      [](auto& p) { return std::make_unique<AdamW>(p, AdamWOptions{.weight_decay = 0.1}); },
      [](auto& p) { return std::make_unique<Muon>(p, AdamWOptions{.weight_decay = 0.1}); },
      [](auto& p) {
        return std::make_unique<SGD>(p, SGDOptions{.momentum = 0.9, .weight_decay = 0.1});
      }};
  for (const auto& make : makers) {
    const Linear layer(3, 4);
    const std::unique_ptr<Optimizer> optimizer = make(layer.parameters());
    backward(sum(layer.forward(ones({3}))));
    optimizer->step();
    const NamedTensors weights = snapshot(layer.weights()), state = snapshot(optimizer->state());
    assign(layer.weight.grad(), std::nan(""));
    optimizer->step(zeros({}, DType::boolean));
    check_all_close(layer.weights(), weights, 0);
    check_all_close(optimizer->state(), state, 0);
  }
}

TEST_CASE("Muon orthogonalises Q, K and V apart, and leaves the rest to AdamW") {
  constexpr GPTConfig config = {.vocabulary = 9, .layers = 1, .width = 8, .heads = 2, .mlp = 12};
  const GPT model(config), twin(config);
  Muon muon(model.parameters(), {.rate = 0.1});
  AdamW adam(twin.parameters(), {.rate = 0.1});
  const NamedTensors before = snapshot(model.weights());
  for (const GPT* gpt : {&model, &twin}) backward(gpt->loss(randint(9, {4, 9}, RandomKey(1))));
  muon.step();
  adam.step();
  for (const std::string name : {"embedding.table", "blocks.0.attention.qk_norm.q_gain"}) {
    CHECK_CLOSE(model.weights().at(name), twin.weights().at(name), 0);
  }
  for (const auto& [name, longer_side] :
       {std::pair("blocks.0.attention.k", 8), std::pair("blocks.0.mlp.up", 12)}) {
    const Tensor expected =
        -0.1 * 0.2 * std::sqrt(longer_side) * orthogonalise(model.gradients().at(name));
    const Tensor moved = model.weights().at(name) - before.at(name);
    CHECK_CLOSE(moved, expected, 1e-3);
  }
}

TEST_CASE("an optimizer whose parameters have moved says so") {
  const Linear layer(2, 2);
  AdamW optimizer(layer.parameters());
  layer.to(DType::f64);
  CHECK_REFUSED(optimizer.step(), "make a new optimizer");
}

TEST_CASE("the schedule warms up in a line, and falls along a cosine") {
  const CosineSchedule schedule = {.peak = 1e-3, .steps = 600};
  const Values rates = {schedule.rate(0), schedule.rate(29), schedule.rate(30), schedule.rate(315),
                        schedule.rate(600)};
  CHECK_CLOSE(f64(rates), f64({1e-3 / 30, 1e-3, 1e-3, (1e-3 + 1e-5) / 2, 1e-5}), 1e-12);
  CHECK(CosineSchedule{.peak = 1e-6, .steps = 10}.rate(9) == 1e-6);
}

TEST_CASE("the mean of g² / v̂ skips unused weights, and needs no room of the model's size") {
  constexpr int64_t third = 3'000'001;
  const Tensor w = leaf(zeros({3, third}));
  AdamW adam({w}, {.beta2 = 0.5});
  for (const double second_row : {0.0, 1.0}) {
    adam.zero_grad();
    backward(w, {.cotangent = expand(tensor({0, second_row, 2}, {3, 1}), w.shape())});
    adam.step();
  }
  const int64_t before = backend(Device::cpu).peak_bytes();
  // v̂ is ⅔ of g² where only the last step had a gradient, and g² where both had.
  CHECK_CLOSE(adam.gradient_to_moment_ratio(), full({}, (1.5 + 1) / 2, DType::f64), 1e-6);
  CHECK(backend(Device::cpu).peak_bytes() - before < w.numel() * 4);
}
