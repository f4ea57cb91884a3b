#include "tests/support.hpp"

TEST_CASE(
    "a checkpoint runs again, and gives the same gradients, with dropout and to second order") {
  const Tensor x = leaf(noise({4, 6}, 1)), w = leaf(noise({6, 6}, 2));
  int runs = 0;
  const TensorFunction f = [&](const Tensors& in) {
    ++runs;
    return softmax(dropout(tanh(linear(in[0], w)), 0.3));
  };
  const auto derivatives = [&](const TensorFunction& run) {
    manual_seed(3);
    const Tensor y = sum(run({x}) * noise({4, 6}, 4));
    const Tensors first = grad(y, {x, w}, {.create_graph = true});
    return cat(
        {first[0], first[1], grad(sum(first[0] * first[0]), {w})[0], rand({1, 6}, DType::f64)});
  };
  const Tensor plain = derivatives(f);
  CHECK_CLOSE(derivatives([&](const Tensors& in) { return recompute(f, in); }), plain, 0);
  CHECK(runs == 3);
}

TEST_CASE("a checkpoint lets go of what its ops saved") {
  std::weak_ptr<void> inner;
  const auto f = [&](const Tensors& in) {
    const Tensor y = exp(in[0]);
    inner = y.storage().memory;
    return sum(y);
  };
  const Tensor x = leaf(f64({1, 2}));
  const Tensor kept = f({x});
  CHECK_FALSE(inner.expired());
  const Tensor forgotten = recompute(f, {x});
  CHECK(inner.expired());
}

TEST_CASE("a checkpoint that could not run as it did is refused") {
  const Tensor x = leaf(f64({1, 2})), w = leaf(f64({3, 4}));
  bool is_first = true;
  const auto fickle = [&](const Tensors& in) {
    return sum(std::exchange(is_first, false) ? exp(in[0]) : sin(in[0]));
  };
  CHECK_REFUSED(backward(recompute(fickle, {x})), "other ops");
  for (const Tensor& changed : {x, w}) {
    const Tensor y = recompute([&](const Tensors& in) { return sum(in[0] * w); }, {x});
    detach(changed) += 1;
    CHECK_REFUSED(backward(y), "overwritten");
  }
}

TEST_CASE("backward writes over a saved tensor only if nothing else can see it") {
  const Tensor x = leaf(noise({3, 8}, 1)), targets = arange(3);
  const Tensor held = x * 1, before = clone(detach(held));
  backward(cross_entropy(held, targets) + sum(swiglu(held)));
  CHECK_CLOSE(held, before, 0);

  const Tensor once = clone(x.grad()), y = cross_entropy(x * 1, targets) + sum(swiglu(x * 1));
  backward(y, {.keep_graph = true});
  backward(y);
  CHECK_CLOSE(x.grad(), 3 * once, 1e-14);
}

TEST_CASE("a profile charges each op with its time and its products") {
  const Tensor x = leaf(noise({3, 5}, 1)), w = leaf(noise({7, 5}, 2));
  const Profile profile;
  backward(sum(linear(x, w)));
  CHECK(profile.costs().at("linear").flops == 2 * 3 * 5 * 7);
  CHECK(profile.costs().at("linear, backward").flops == 4 * 3 * 5 * 7);
  CHECK(profile.costs().at("sum, backward").calls == 1);
  CHECK_FALSE(profile.costs().contains("expand"));  // which is a part of that
}
