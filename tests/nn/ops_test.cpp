#include "tests/support.hpp"

namespace {

Tensor as_heads(const Values& values, int64_t heads, DType dtype = DType::f32) {
  return tensor(values, {1, heads, std::ssize(values) / heads, 1}, dtype);
}

}  // namespace

TEST_CASE("a fully masked row gives zeros, with zero gradient") {
  for (const auto function : {clearhead::attention, composed::attention}) {
    for (const Tensor& mask : {tensor({0, 0, 1, 1}, {2, 2}, DType::boolean),
                               tensor({-HUGE_VAL, -HUGE_VAL, 0, 0}, {2, 2})}) {
      const Tensor q = leaf(as_heads({1, 0}, 1)), k = leaf(as_heads({1, 2}, 1)),
                   v = leaf(as_heads({3, 5}, 1));
      const Tensor out = function(q, k, v, {.mask = mask});
      CHECK(out.to_vector() == Values{0, 4});
      backward(out, {.cotangent = as_heads({1, 0}, 1)});
      for (const Tensor& x : {q, k, v}) CHECK(x.grad().to_vector() == Values{0, 0});
    }
  }
  CHECK(softmax(tensor({-2e4, -2e4}, {2})).to_vector() == Values{0.5, 0.5});
  CHECK(attention(as_heads({-2e4}, 1), as_heads({1, 1}, 1), as_heads({0, 1}, 1)).item() == 0.5);
}

TEST_CASE("the causal mask is anchored at the last key") {
  const Tensor out = attention(zeros({1, 1, 2, 1}), zeros({1, 1, 5, 1}),
                               as_heads({1, 2, 3, 4, 5}, 1), {.causal = true});
  CHECK_CLOSE(out, as_heads({2.5, 3}, 1), 1e-7);
}

TEST_CASE("each query head reads the right key head") {
  const Tensor kv = as_heads({0, 1}, 2);
  CHECK(attention(zeros({1, 6, 1, 1}), kv, kv).to_vector() == Values{0, 0, 0, 1, 1, 1});
  CHECK_REFUSED(attention(zeros({1, 3, 1, 1}), kv, kv),
                "3 query heads cannot be shared evenly among 2");
}

TEST_CASE("attention reports the signed largest visible logit, and the mean entropy") {
  const AttentionResult result =
      attention_with_statistics(as_heads({-1, -1, 0, 0}, 2), as_heads({2, 2, 9, 9}, 2),
                                zeros({1, 2, 2, 1}), {.causal = true});
  CHECK(result.max_logit.to_vector() == Values{-2, 0});
  CHECK_CLOSE(result.entropy, full({2}, std::log(2) / 2), 1e-6);
  const Tensor hidden_peak = as_heads({1, 100}, 1);
  CHECK(attention_with_statistics(as_heads({1, 0}, 1), hidden_peak, hidden_peak, {.causal = true})
            .max_logit.item() == 1);
}

TEST_CASE("logits of a million lose neither the entropy nor the gradient in f32") {
  const auto run = [](DType dtype) {
    const Tensor q = as_heads({1000}, 1, dtype), v = leaf(as_heads({1, 2, 4}, 1, dtype));
    const Tensor k = leaf(as_heads({1000, 1000, 999}, 1, dtype));
    const AttentionResult result = attention_with_statistics(q, k, v);
    backward(result.output);
    return cat({result.entropy, reshape(v.grad(), {3}), reshape(k.grad(), {3})});
  };
  CHECK_CLOSE(run(DType::f32), f64({std::log(2), 0.5, 0.5, 0, -250, 250, 0}), 1e-6);

  const Tensor logits = leaf(tensor({1e6, 1e6}, {1, 2}));
  const Tensor loss = cross_entropy(logits, zeros({1}, DType::i64));
  backward(loss);
  CHECK_CLOSE(loss, full({}, std::log(2)), 1e-6);
  CHECK(logits.grad().to_vector() == Values{-0.5, 0.5});
}

TEST_CASE("attention never holds a queries-by-keys matrix") {
  constexpr int64_t length = 8192;
  const Tensor x = leaf(noise({1, 1, length, 4}, 1, DType::f32));
  const int64_t before = backend(x).peak_bytes();
  backward(sum(attention_with_statistics(x, x, x, {.causal = true}).output));
  CHECK(backend(x).peak_bytes() - before < length * length * 4 / 16);
}

TEST_CASE("a zero vector in a norm") {
  const Tensor x = leaf(zeros({2}));
  const Tensor y = rms_norm(x, ones({2}), 1e-5);
  backward(y, {.cotangent = tensor({1, -2}, {2})});
  CHECK(y.to_vector() == Values{0, 0});
  CHECK_CLOSE(x.grad(), f64({316.2278, -632.4555}), 1e-6);
}

TEST_CASE("RoPE in bf16 tells positions 256 and 257 apart, and depends on distance alone") {
  const Tensor positions = tensor({256, 257}, {2}, DType::i64);
  const Tensor turned =
      rope(tensor({1, 0, 1, 0}, {2, 2}, DType::bf16), rope_angles(positions, 2, DType::bf16));
  CHECK_CLOSE(turned, f64({std::cos(256), std::sin(256), std::cos(257), std::sin(257)}, {2, 2}),
              4e-3);

  const auto logit_at = [x = noise({2, 8}, 1)](double first) {
    const Tensor y = rope(x, rope_angles(f64({first, first + 3}), 8, DType::f64));
    return matmul(select(y, 0, 0), select(y, 0, 1));
  };
  CHECK_CLOSE(logit_at(1000), logit_at(0), 1e-10);
}

TEST_CASE("cross-entropy averages over the targets that are not ignored") {
  const Tensor logits = log(f64({1, 1, 2, 5, 5, 5, 1, 3, 4}, {3, 3}));
  CHECK(cross_entropy(logits, tensor({2, -100, 0}, {3}, DType::i64)).item() ==
        doctest::Approx((std::log(2) + std::log(8)) / 2));
}

TEST_CASE("dropout keeps the mean, and a sample's mask does not depend on how the batch is cut") {
  const Tensor x = ones({4, 10'000});
  const auto counter = [](double step, double first) {
    return tensor({7, step, first}, {3}, DType::i64);
  };
  const Tensor whole = dropout(x, 0.25, counter(3, 0), 1);
  CHECK(mean(whole == 0).item() == doctest::Approx(0.25).epsilon(0.01));
  CHECK(mean(whole).item() == doctest::Approx(1).epsilon(0.01));
  CHECK(dropout(slice(x, 0, 2, 4), 0.25, counter(3, 2), 1).to_vector() ==
        slice(whole, 0, 2, 4).to_vector());
  CHECK(dropout(x, 0.25, counter(4, 0), 1).to_vector() != whole.to_vector());
  CHECK(dropout(x, 0.25, counter(3, 0), 2).to_vector() != whole.to_vector());
  CHECK(sum(dropout(x, 1)).item() == 0);
}

TEST_CASE("a bf16 linear gives its f32 weight an f32 gradient") {
  const Tensor x = noise({300, 5}, 1, DType::bf16), weight = leaf(noise({7, 5}, 2, DType::f32));
  backward(sum(linear(x, weight)));
  CHECK_CLOSE(weight.grad(), expand(sum(x.to(DType::f64), {0}), {7, 5}), 1e-5);
}

TEST_CASE("a saturated row passes no gradient, where rounding would pass noise") {
  for (const DType dtype : {DType::bf16, DType::f32}) {
    for (const int64_t keys : {9, 200}) {
      const Tensor q = leaf(ones({1, 1, 1, 32}, dtype)), k = zeros({1, 1, keys, 32}, dtype);
      assign(select(select(k, 2, -2), 2, 0), 70);
      const Tensor out =
          attention(q, k.set_requires_grad(), noise(k.shape(), 1, dtype), {.scale = 1});
      backward(out, {.cotangent = noise(q.shape(), 2, dtype)});
      CHECK(l2_norm(q.grad()).item() < 1e-26);
      CHECK(l2_norm(k.grad()).item() < 1e-26);
    }
  }
}

TEST_CASE("with every target ignored, cross-entropy is NaN and its gradient is zero") {
  const Tensor logits = leaf(noise({2, 3}, 1));
  const Tensor loss = cross_entropy(logits, full({2}, -100, DType::i64));
  backward(loss);
  CHECK(std::isnan(loss.item()));
  CHECK(logits.grad().to_vector() == Values(6, 0));
}
