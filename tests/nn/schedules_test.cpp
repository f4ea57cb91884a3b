// Parameters that do not all step together.
#include "tests/support.hpp"

namespace {

std::unique_ptr<Optimizer> optimizer_named(const std::string& kind, const Parameters& parameters) {
  if (kind == "sgd")
    return std::make_unique<SGD>(parameters,
                                 SGDOptions{.rate = 0.1, .momentum = 0.9, .weight_decay = 0.1});
  const AdamWOptions options = {.rate = 0.1, .weight_decay = 0.1};
  if (kind == "muon") return std::make_unique<Muon>(parameters, options);
  return std::make_unique<AdamW>(parameters, options);
}

}  // namespace

// fixtures/schedules.py says what the numbers of `events` and `clearing` stand for.
TEST_CASE("optimizers match PyTorch over random schedules of freezing and missing gradients") {
  for (const std::string kind : {"adamw", "sgd", "muon"}) {
    const NamedTensors all = fixture("schedules", kind);
    for (int64_t trial = 0; trial < all.at("start").size(0); ++trial) {
      INFO(kind, " ", trial);
      const auto of = [&](const char* name) { return select(all.at(name), 0, trial); };
      const auto event = [&](int64_t step, int64_t i) {
        return select(select(of("events"), 0, step), 0, i).item();
      };
      Parameters parameters;
      for (int64_t i = 0; i < of("start").size(0); ++i)
        parameters.emplace_back(
            clone(select(of("start"), 0, i)).set_requires_grad(event(0, i) != 0),
            std::to_string(i));
      std::unique_ptr<Optimizer> optimizer = optimizer_named(kind, parameters);
      for (int64_t step = 0; step < of("events").size(0); ++step) {
        Tensor loss = leaf(f64({0}, {}));
        for (int64_t i = 0; i < std::ssize(parameters); ++i) {
          const Tensor& w = parameters[i].value.set_requires_grad(event(step, i) != 0);
          if (event(step, i) == 2)
            loss = loss + sum(w * select(select(of("gradients"), 0, step), 0, i));
        }
        select(of("clearing"), 0, step).item() == 1 ? optimizer->drop_grad()
                                                    : optimizer->zero_grad();
        backward(loss);
        optimizer->clip_grad_norm(2);
        optimizer->step();
      }
      // PyTorch's Muon orthogonalises in bf16.
      for (int64_t i = 0; i < std::ssize(parameters); ++i)
        CHECK_CLOSE(parameters[i].value, select(of("final"), 0, i), kind == "muon" ? 2e-2 : 1e-9);
    }
  }
}

TEST_CASE("a late parameter's first step is one rate long, and stays so when it is restored") {
  const auto run = [](bool restores) {
    const Tensor early = leaf(f64({1})), late = leaf(f64({1}));
    auto optimizer = std::make_unique<AdamW>(Parameters{early, late}, AdamWOptions{.rate = 0.1});
    for (int step = 0; step < 101; ++step) {
      if (restores && step == 50) {
        const NamedTensors saved = snapshot(optimizer->state());
        optimizer = std::make_unique<AdamW>(Parameters{early, late}, AdamWOptions{.rate = 0.1});
        copy_by_name(optimizer->state(), saved);
      }
      optimizer->zero_grad();
      backward(step < 100 ? sum(early) : sum(early + late));
      optimizer->step();
    }
    return late.item();
  };
  CHECK(run(false) == doctest::Approx(0.9).epsilon(1e-7));
  CHECK(run(true) == run(false));
}

TEST_CASE("a thawed parameter that is given to a second optimizer is left to it") {
  const Tensor a = leaf(f64({1})), b = f64({1});
  SGD first({a, b}, {.rate = 0.1});
  b.set_requires_grad();
  SGD second({b}, {.rate = 0.5});
  backward(sum(a + b));
  first.step();
  second.step();
  CHECK_CLOSE(cat({a, b}), f64({0.9, 0.5}), 1e-15);
}

TEST_CASE("AdamW keeps a second moment that matters beside eps") {
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Tensor w = leaf(zeros({1}, dtype));
    AdamW optimizer({w}, {.rate = 1e-3, .eps = 1e-20});
    w.set_grad(full({1}, 1e-18, dtype));
    optimizer.step();
    CHECK(w.item() * 1e3 == doctest::Approx(-1 / 1.01).epsilon(1e-4));
  }
}
