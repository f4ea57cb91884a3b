#include <cmath>

#include "examples/track/checker/checks.hpp"

namespace track {
namespace {

using In = NamedTensors&;

// `size` multiplies q, and so the logits.
NamedTensors check_attention(Trial& t, int64_t tokens, int64_t tile, double size = 1) {
  const ch::Shape shape = {tokens < 3 || tokens > 99 ? 1 : 2, tokens < 3 || tokens > 99 ? 1 : 3,
                           tokens, 4};
  NamedTensors inputs = {
      {"q", size * t.normal(shape)}, {"k", t.strided(shape)}, {"v", t.normal(shape.with(3, 5))}};
  if (tile > 0) inputs["tile"] = whole(tile);
  return t.expect_gradients(tile > 0 ? "tiled_attention" : "attention", inputs, [](In x) {
    return ch::attention(x["q"], x["k"], x["v"], {.causal = true});
  });
}

// Rows near 1000 and near −1000, and one that has both.
Tensor far_apart(Trial& t) {
  return t.normal({3, 3}) +
         ch::tensor({1e3, 1e3, 1e3, -1e3, -1e3, -1e3, 1e3, -1e3, 0}, {3, 3}, ch::DType::f64);
}

double gap_found(Trial& t, int64_t fault) {
  const NamedTensors answer =
      t.student.ask("gradcheck", {{"x", 1 + ch::tanh(t.normal({6})) / 2}, {"fault", whole(fault)}});
  t.student.require(answer.contains("gap"), "it gave no answer");
  return answer.at("gap").item();
}

void check_one_product(Trial& t) {
  t.expect_gradients("product", {{"a", t.normal({2})}, {"b", t.normal({2})}},
                     [](In x) { return x["a"] * x["b"]; });
}

void check_broadcasting(Trial& t) {
  for (const auto& [a, b] : ShapePairs{{{2}, {}}, {{3}, {2, 3}}, {{2, 1}, {3}}})
    t.expect_gradients("product", {{"a", t.normal(a)}, {"b", t.normal(b)}},
                       [](In x) { return x["a"] * x["b"]; });
}

void check_a_diamond(Trial& t) {
  t.expect_gradients("diamond", {{"a", t.normal({1})}, {"b", t.normal({1})}}, [](In x) {
    const Tensor h = x["a"] * x["b"];
    return h * (h + x["a"]) + (h + x["b"]) * h;
  });
}

void check_many_diamonds(Trial& t) {
  for (const int times : {1, 2, 60})
    t.expect_gradients("doubling", {{"a", t.normal({2})}, {"times", whole(times)}},
                       [&](In x) { return x["a"] * std::ldexp(1, times); });
}

void check_a_deep_chain(Trial& t) {
  for (const int times : {3, 200'000})
    t.expect_gradients("chain", {{"a", t.normal({})}, {"b", t.normal({})}, {"times", whole(times)}},
                       [&](In x) { return x["a"] + x["b"] * times; });
}

void check_two_passes(Trial& t) {
  const Tensor a = t.normal({2}), b = t.normal({2}), dy = t.normal({2});
  t.expect("twice", {{"a", a}, {"b", b}, {"dy", dy}}, {{"da", dy * b + dy}, {"db", dy * a + dy}});
}

void check_the_gradient_of_matmul(Trial& t) {
  for (const auto& [a, b] : ShapePairs{{{2, 2}, {2, 2}}, {{2, 3}, {3, 4}}, {{2, 3, 4}, {4, 5}}})
    t.expect_gradients("d_matmul", {{"a", t.strided(a)}, {"b", t.normal(b)}},
                       [](In x) { return ch::matmul(x["a"], x["b"]); });
}

void check_the_gradients_of_views(Trial& t) {
  for (const ch::Shape& shape : Shapes{{2, 2}, {2, 3, 4}}) {
    t.expect_gradients("d_transpose", {{"a", t.normal(shape)}},
                       [](In x) { return ch::transpose(x["a"], 0, -1); });
    t.expect_gradients("d_reshape", {{"a", t.strided(shape)}, {"shape", wholes({shape.numel()})}},
                       [](In x) { return ch::reshape(x["a"], {-1}); });
  }
}

void check_sigmoid(Trial& t) {
  for (const Tensor& a : {t.normal({2}), far_apart(t)})
    t.expect_gradients("sigmoid", {{"a", a}}, [](In x) { return ch::sigmoid(x["a"]); });
}

void check_gradcheck_passes_a_right_gradient(Trial& t) {
  const double gap = gap_found(t, 0);
  t.student.require(gap < 1e-7, fmt::format("it finds a gap of {:.2g} in a right gradient", gap));
}

void check_gradcheck_fails_wrong_gradients(Trial& t) {
  t.student.require(gap_found(t, 1) > 1e-4, "it passes a gradient that is a tenth too large");
  t.student.require(gap_found(t, 2) > 1e-4,
                    "it passes a gradient whose elements are in the wrong order");
}

void check_embedding(Trial& t) {
  for (const ch::Shape& shape : Shapes{{1}, {4}, {2, 5}})
    t.expect_gradients("embedding", {{"a", t.strided({3, 2})}, {"ids", t.ids(3, shape)}},
                       [](In x) { return ch::embedding(x["a"], x["ids"]); });
}

void check_softmax(Trial& t) {
  for (const ch::Shape& shape : Shapes{{2}, {2, 3}, {2, 3, 4}})
    t.expect_gradients("softmax", {{"a", t.strided(shape)}},
                       [](In x) { return ch::softmax(x["a"]); });
}

void check_cross_entropy(Trial& t) {
  for (const ch::Shape& shape : Shapes{{1}, {3}, {2, 3}})
    t.expect_gradients("cross_entropy",
                       {{"a", t.normal(shape.followed_by({4}))}, {"ids", t.ids(4, shape)}},
                       [](In x) { return ch::cross_entropy(x["a"], x["ids"]); });
}

void check_logits_of_1000(Trial& t) {
  for (const Tensor& a : {far_apart(t), ch::tensor({0, 1, -HUGE_VAL}, {3}, ch::DType::f64)})
    t.expect_gradients("softmax", {{"a", a}}, [](In x) { return ch::softmax(x["a"]); });
  t.expect_gradients("cross_entropy", {{"a", far_apart(t)}, {"ids", wholes({0, 2, 1})}},
                     [](In x) { return ch::cross_entropy(x["a"], x["ids"]); });
}

void check_rmsnorm(Trial& t) {
  for (const ch::Shape& shape : Shapes{{2}, {2, 3}, {2, 3, 4}}) {
    for (const double size : {1.0, 1e-3, 0.0})
      t.expect_gradients(
          "rms_norm", {{"a", size * t.normal(shape)}, {"b", t.normal({shape[shape.size() - 1]})}},
          [](In x) { return ch::rms_norm(x["a"], x["b"], 1e-6); });
  }
}

void check_rope(Trial& t) {
  for (const ch::Shape& shape : Shapes{{2, 2}, {3, 4}, {2, 3, 5, 6}}) {
    t.expect_gradients("rope", {{"a", t.strided(shape)}}, [](In x) {
      return ch::rope(
          x["a"], ch::rope_angles(ch::arange(x["a"].size(-2)), x["a"].size(-1), ch::DType::f64));
    });
  }
}

void check_swiglu(Trial& t) {
  t.expect_gradients("swiglu", {{"a", t.normal({2, 3})}, {"b", t.normal({2, 3})}},
                     [](In x) { return ch::silu(x["a"]) * x["b"]; });
}

void check_heads(Trial& t) {
  t.expect_gradients("split_heads", {{"a", t.normal({1, 3, 4})}, {"heads", whole(2)}}, [](In x) {
    return ch::transpose(ch::reshape(x["a"], {1, 3, 2, 2}), 1, 2);
  });
  t.expect_gradients("join_heads", {{"a", t.normal({2, 3, 4, 5})}}, [](In x) {
    return ch::reshape(ch::transpose(x["a"], 1, 2), {2, 4, 15});
  });
}

void check_no_leak_from_the_future(Trial& t) {
  for (const double size : {1.0, 1e12}) {
    const Tensor q = ch::ones({1, 1, 2, 1}, ch::DType::f64),
                 k = ch::tensor({0, size}, q.shape(), q.dtype()), v = t.normal(q.shape());
    NamedTensors answer = t.student.ask("attention", {{"q", q}, {"k", k}, {"v", v}, {"dy", q}});
    t.student.require(answer.contains("y") && answer["y"].numel() == 2,
                      "y must have the shape of v");
    t.student.require(std::abs(answer["y"].to_vector()[0] - v.to_vector()[0]) < 1e-12,
                      "the first token sees only itself, so its result must be its own value");
  }
}

void check_attention(Trial& t) {
  for (const int64_t tokens : {1, 2, 5}) check_attention(t, tokens, 0);
  check_attention(t, 5, 0, 1000);
}

void check_one_tile(Trial& t) {
  for (const int64_t tokens : {1, 2, 5}) check_attention(t, tokens, 8);
}

void check_many_tiles(Trial& t) {
  check_attention(t, 2, 1);
  check_attention(t, 7, 3);
  check_attention(t, 7, 2, 1000);
}

void check_no_whole_matrix(Trial& t) {
  constexpr int64_t tokens = 512;
  const NamedTensors answer = check_attention(t, tokens, 16);
  const double bytes = answer.at("largest_allocation").item();
  t.student.require(
      bytes < tokens * tokens,
      fmt::format("it took a block of {} bytes, and a tile needs {}", bytes, tokens * 8 * 16));
}

}  // namespace

std::vector<Check> gradient_checks() {
  return {
      {4, "one product", "each factor gets dy times the other factor", check_one_product},
      {4, "broadcasting", "a gradient must be summed to the shape of its input, with sum_to",
       check_broadcasting},
      {4, "a diamond",
       "gradients add, and a node may pass its own on only when every user of it has had its turn",
       check_a_diamond},
      {4, "many diamonds",
       "y + y, sixty times over, has 2⁶⁰ paths: visit each node once, and never add into a shared "
       "array",
       check_many_diamonds},
      {4, "a deep chain",
       "recursion overflows the stack, in the search and also when the nodes free one another",
       check_a_deep_chain},
      {4, "two passes", "a leaf keeps its gradient, and a second pass adds to it",
       check_two_passes},
      {5, "the gradient of matmul",
       "each gradient is a product of dy and the other input, transposed in its last two axes",
       check_the_gradient_of_matmul},
      {5, "the gradients of views",
       "each element of dy goes back to where its element of y came from",
       check_the_gradients_of_views},
      {5, "sigmoid", "write its slope in terms of its result: e^1000 is infinite, and ∞ / ∞ is NaN",
       check_sigmoid},
      {5, "gradcheck passes a right gradient", "use a central difference, with a step near 1e-5",
       check_gradcheck_passes_a_right_gradient},
      {5, "gradcheck fails wrong gradients",
       "with dy all ones, a gradient that goes to the wrong element is not seen",
       check_gradcheck_fails_wrong_gradients},
      {6, "embedding", "an id may come many times, and its row gets the sum of their gradients",
       check_embedding},
      {6, "softmax", "each row has a sum of its own, in the backward pass too", check_softmax},
      {6, "cross-entropy",
       "the loss is a mean over all the targets, and its gradient is multiplied by dy",
       check_cross_entropy},
      {6, "logits of ±1000",
       "subtract each row's own maximum, and never take the logarithm of a probability, which may "
       "be 0",
       check_logits_of_1000},
      {8, "RMSNorm",
       "x also reaches y through r; the 1e-6 goes inside the root; the gain is used by every row",
       check_rmsnorm},
      {8, "RoPE",
       "pair i with i + d/2, read both before writing either, and start each head again at "
       "position 0",
       check_rope},
      {8, "SwiGLU", "only the gate goes through silu", check_swiglu},
      {9, "heads", "reshape can only split an axis where it stands; then transpose", check_heads},
      {9, "no leak from the future",
       "mask before the softmax, and with −∞: a large logit can outweigh any finite mask",
       check_no_leak_from_the_future},
      {9, "attention", "divide by the root of the size of q, and let a query see its own key",
       check_attention},
      {12, "one tile", "with a single tile this is stage 9, with the division by l at the end",
       check_one_tile},
      {12, "many tiles", "when the maximum rises, shrink both sums; the last tile may be short",
       check_many_tiles},
      {12, "no whole matrix",
       "keep each row's m and l, and make each tile again in the backward pass",
       check_no_whole_matrix},
  };
}

}  // namespace track
