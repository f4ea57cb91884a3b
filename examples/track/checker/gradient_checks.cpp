#include <cmath>

#include "examples/track/checker/tensor_trial.hpp"

namespace track {
namespace {

using In = NamedTensors&;
using Shapes = std::vector<ch::Shape>;
using ShapePairs = std::vector<std::pair<ch::Shape, ch::Shape>>;

// A check of a gradient ends with about this many rows of 8, which finite differences cannot
// finish.
constexpr int64_t many = course::large_input / 8;

Tensor causal_attention(In x, double q_scale = 1) {
  return ch::attention(x["q"] * q_scale, x["k"], x["v"], {.causal = true});
}

std::vector<Mistake> attention_mistakes() {
  return {
      {"the logits are not scaled: divide q · k by √d, where d is the size of the last axis of q",
       [](In x) { return causal_attention(x, std::sqrt(x["q"].size(-1))); }},
      {"the logits are divided by d, and should be divided by √d",
       [](In x) { return causal_attention(x, 1 / std::sqrt(x["q"].size(-1))); }},
      {"the causal mask is missing, so each query sees the keys that come after it",
       [](In x) { return ch::attention(x["q"], x["k"], x["v"], {.causal = false}); }}};
}

// `size` multiplies q, and so the logits. Without a tile, the op is stage 9's.
NamedTensors expect_attention(TensorTrial& t, const ch::Shape& shape, int64_t tile, double size = 1,
                              course::Allowance allowance = {}) {
  NamedTensors inputs = {
      {"q", size * t.normal(shape)}, {"k", t.strided(shape)}, {"v", t.normal(shape.with(3, 5))}};
  if (tile > 0) inputs["tile"] = whole(tile);
  return t.expect_gradients(
      tile > 0 ? "tiled_attention" : "attention", inputs, [](In x) { return causal_attention(x); },
      attention_mistakes(), allowance);
}

// Rows near 1000 and near −1000, and one that has both.
Tensor far_apart(TensorTrial& t) {
  return t.normal({3, 3}) +
         ch::tensor({1e3, 1e3, 1e3, -1e3, -1e3, -1e3, 1e3, -1e3, 0}, {3, 3}, ch::DType::f64);
}

double one_number(const TensorTrial& t, const NamedTensors& answer, const std::string& name) {
  t.student.require(answer.contains(name) && answer.at(name).numel() == 1, "it gave no answer");
  return answer.at(name).item();
}

double gap_found(TensorTrial& t, int64_t fault) {
  const Tensor x = 1 + ch::tanh(t.normal({6})) / 2;
  return one_number(t, t.ask("gradcheck", {{"x", x}, {"fault", whole(fault)}}), "gap");
}

void check_one_product(TensorTrial t) {
  for (const ch::Shape& shape : Shapes{{2}, {many, 8}})
    t.expect_gradients("product", {{"a", t.normal(shape)}, {"b", t.normal(shape)}},
                       [](In x) { return x["a"] * x["b"]; });
}

void check_broadcasting(TensorTrial t) {
  for (const auto& [a, b] : ShapePairs{{{2}, {}}, {{3}, {2, 3}}, {{2, 1}, {3}}, {{many, 8}, {8}}})
    t.expect_gradients("product", {{"a", t.normal(a)}, {"b", t.normal(b)}},
                       [](In x) { return x["a"] * x["b"]; });
}

void check_a_diamond(TensorTrial t) {
  t.expect_gradients("diamond", {{"a", t.normal({1})}, {"b", t.normal({1})}}, [](In x) {
    const Tensor h = x["a"] * x["b"];
    return h * (h + x["a"]) + (h + x["b"]) * h;
  });
}

void check_many_diamonds(TensorTrial t) {
  for (const int times : {1, 2, 60})
    t.expect_gradients("doubling", {{"a", t.normal({2})}, {"times", whole(times)}},
                       [&](In x) { return x["a"] * std::ldexp(1, times); });
}

void check_a_deep_chain(TensorTrial t) {
  for (const int times : {3, 200'000})
    t.expect_gradients("chain", {{"a", t.normal({})}, {"b", t.normal({})}, {"times", whole(times)}},
                       [&](In x) { return x["a"] + x["b"] * times; });
}

void check_two_passes(TensorTrial t) {
  const Tensor a = t.normal({2}), b = t.normal({2}), dy = t.normal({2});
  t.expect("twice", {{"a", a}, {"b", b}, {"dy", dy}}, {{"da", dy * b + dy}, {"db", dy * a + dy}});
}

void check_the_gradient_of_matmul(TensorTrial t) {
  for (const auto& [a, b] :
       ShapePairs{{{2, 2}, {2, 2}}, {{2, 3}, {3, 4}}, {{2, 3, 4}, {4, 5}}, {{many, 8}, {8, 3}}})
    t.expect_gradients("d_matmul", {{"a", t.strided(a)}, {"b", t.normal(b)}},
                       [](In x) { return ch::matmul(x["a"], x["b"]); });
}

void check_the_gradients_of_views(TensorTrial t) {
  for (const ch::Shape& shape : Shapes{{2, 2}, {2, 3, 4}, {many, 8}}) {
    t.expect_gradients("d_transpose", {{"a", t.normal(shape)}},
                       [](In x) { return ch::transpose(x["a"], 0, -1); });
    t.expect_gradients("d_reshape", {{"a", t.strided(shape)}, {"shape", wholes({shape.numel()})}},
                       [](In x) { return ch::reshape(x["a"], {-1}); });
  }
}

void check_sigmoid(TensorTrial t) {
  for (const Tensor& a : {t.normal({2}), far_apart(t), t.normal({many, 8})})
    t.expect_gradients("sigmoid", {{"a", a}}, [](In x) { return ch::sigmoid(x["a"]); });
}

void check_gradcheck_passes_a_right_gradient(TensorTrial t) {
  const double gap = gap_found(t, 0);
  t.student.require(gap < 1e-7, fmt::format("it finds a gap of {:.2g} in a right gradient", gap));
}

void check_gradcheck_fails_wrong_gradients(TensorTrial t) {
  t.student.require(gap_found(t, 1) > 1e-4, "it passes a gradient that is a tenth too large");
  t.student.require(gap_found(t, 2) > 1e-4,
                    "it passes a gradient whose elements are in the wrong order");
}

void check_embedding(TensorTrial t) {
  for (const auto& [table, ids] :
       ShapePairs{{{3, 2}, {1}}, {{3, 2}, {4}}, {{3, 2}, {2, 5}}, {{many, 8}, {many}}})
    t.expect_gradients("embedding", {{"a", t.strided(table)}, {"ids", t.ids(table[0], ids)}},
                       [](In x) { return ch::embedding(x["a"], x["ids"]); });
}

void check_softmax(TensorTrial t) {
  for (const ch::Shape& shape : Shapes{{2}, {2, 3}, {2, 3, 4}, {many, 8}})
    t.expect_gradients("softmax", {{"a", t.strided(shape)}},
                       [](In x) { return ch::softmax(x["a"]); });
}

void check_cross_entropy(TensorTrial t) {
  for (const ch::Shape& shape : Shapes{{1}, {3}, {2, 3}, {2 * many}})
    t.expect_gradients("cross_entropy",
                       {{"a", t.normal(shape.followed_by({4}))}, {"ids", t.ids(4, shape)}},
                       [](In x) { return ch::cross_entropy(x["a"], x["ids"]); });
}

void check_logits_of_1000(TensorTrial t) {
  for (const Tensor& a : {far_apart(t), ch::tensor({0, 1, -HUGE_VAL}, {3}, ch::DType::f64),
                          1000 + t.normal({many, 8})})
    t.expect_gradients("softmax", {{"a", a}}, [](In x) { return ch::softmax(x["a"]); });
  t.expect_gradients("cross_entropy", {{"a", far_apart(t)}, {"ids", wholes({0, 2, 1})}},
                     [](In x) { return ch::cross_entropy(x["a"], x["ids"]); });
}

void check_rmsnorm(TensorTrial t) {
  const auto mean_square = [](In x) { return ch::mean(x["a"] * x["a"], {-1}, ch::keep_dims); };
  const std::vector<Mistake> mistakes = {
      {"the 1e-6 is missing: add it to the mean of x², inside the root",
       [&](In x) { return x["a"] / ch::sqrt(mean_square(x)) * x["b"]; }},
      {"the 1e-6 is outside the root, and should be inside it",
       [&](In x) { return x["a"] / (ch::sqrt(mean_square(x)) + 1e-6) * x["b"]; }},
      {"x is divided by the root of the sum of x², and should be by the root of its mean",
       [&](In x) { return x["a"] / ch::sqrt(mean_square(x) * x["a"].size(-1) + 1e-6) * x["b"]; }}};
  const auto expect = [&](const Tensor& a) {
    t.expect_gradients(
        "rms_norm", {{"a", a}, {"b", t.normal({a.size(-1)})}},
        [](In x) { return ch::rms_norm(x["a"], x["b"], 1e-6); }, mistakes);
  };
  for (const ch::Shape& shape : Shapes{{2}, {2, 3}, {2, 3, 4}}) {
    for (const double size : {1.0, 1e-3, 0.0}) expect(size * t.normal(shape));
  }
  expect(t.normal({many, 8}));
}

void check_rope(TensorTrial t) {
  const auto turned = [](const Tensor& x, double direction) {
    const Tensor positions = direction * ch::arange(x.size(-2), ch::DType::f64);
    return ch::rope(x, ch::rope_angles(positions, x.size(-1), ch::DType::f64));
  };
  for (const ch::Shape& shape : Shapes{{2, 2}, {3, 4}, {2, 3, 5, 6}, {many / 8, 8, 8}}) {
    t.expect_gradients(
        "rope", {{"a", t.strided(shape)}}, [&](In x) { return turned(x["a"], 1); },
        {{"each pair turns the wrong way: (a, b) becomes (a cos − b sin, a sin + b cos)",
          [&](In x) { return turned(x["a"], -1); }}});
  }
}

void check_swiglu(TensorTrial t) {
  for (const ch::Shape& shape : Shapes{{2, 3}, {many, 8}})
    t.expect_gradients("swiglu", {{"a", t.normal(shape)}, {"b", t.normal(shape)}},
                       [](In x) { return ch::silu(x["a"]) * x["b"]; },
                       {{"the gate goes through sigmoid alone, but silu(z) is z · sigmoid(z)",
                         [](In x) { return ch::sigmoid(x["a"]) * x["b"]; }}});
}

void check_heads(TensorTrial t) {
  for (const int64_t batch : {int64_t{1}, many}) {
    t.expect_gradients("split_heads", {{"a", t.normal({batch, 3, 4})}, {"heads", whole(2)}},
                       [](In x) {
                         return ch::transpose(ch::reshape(x["a"], {-1, 3, 2, 2}), 1, 2);
                       });
  }
  for (const int64_t batch : {int64_t{2}, many / 7}) {
    t.expect_gradients("join_heads", {{"a", t.normal({batch, 3, 4, 5})}}, [](In x) {
      return ch::reshape(ch::transpose(x["a"], 1, 2), {-1, 4, 15});
    });
  }
}

void check_no_leak_from_the_future(TensorTrial t) {
  for (const double size : {1.0, 1e12}) {
    const Tensor q = ch::ones({1, 1, 2, 1}, ch::DType::f64),
                 k = ch::tensor({0, size}, q.shape(), q.dtype()), v = t.normal(q.shape());
    NamedTensors answer = t.ask("attention", {{"q", q}, {"k", k}, {"v", v}, {"dy", q}});
    t.student.require(answer.contains("y") && answer["y"].numel() == 2,
                      "y must have the shape of v");
    t.student.require(std::abs(answer["y"].to_vector()[0] - v.to_vector()[0]) < 1e-12,
                      "the first token sees only itself, so its result must be its own value");
  }
}

Shapes short_sequences() { return {{1, 1, 1, 4}, {1, 1, 2, 4}, {2, 3, 5, 4}}; }

void check_attention(TensorTrial t) {
  for (const ch::Shape& shape : short_sequences()) expect_attention(t, shape, 0);
  expect_attention(t, {2, 3, 5, 4}, 0, 1000);
  expect_attention(t, {many / 32, 4, 5, 4}, 0);
}

void check_one_tile(TensorTrial t) {
  for (const ch::Shape& shape : short_sequences()) expect_attention(t, shape, 8);
}

void check_many_tiles(TensorTrial t) {
  expect_attention(t, {1, 1, 2, 4}, 1);
  expect_attention(t, {2, 3, 7, 4}, 3);
  expect_attention(t, {2, 3, 7, 4}, 2, 1000);
}

// The driver counts what is allocated. That count is made in the student's own process, so Linux
// also limits the process, to far less than stage 9's attention needs.
void check_no_whole_matrix(TensorTrial t) {
  constexpr int64_t tokens = 1024, matrix_bytes = tokens * tokens * sizeof(double);
  NamedTensors answer;
  try {
    answer =
        expect_attention(t, {1, 1, tokens, 4}, 8, 1, {.patience = 3, .bytes = 4 * matrix_bytes});
  } catch (Fault& fault) {
    if (fault.detail.ends_with("bad_alloc")) {
      fault.detail = "it needed more memory than four whole matrices";
    } else if (fault.hint.empty()) {
      fault.hint =
          "the values must be right on this long sequence too: pass the checks above first";
    }
    throw;
  }
  const double bytes = one_number(t, answer, "peak_bytes");
  t.student.require(
      2 * bytes < matrix_bytes,
      fmt::format("it held {} bytes at once, and a whole matrix has {}", bytes, matrix_bytes));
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
       "x reaches y both directly and through the root, so its gradient has two terms",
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
      {9, "attention", "take the softmax along the keys, and let a query see its own key",
       check_attention},
      {12, "one tile", "with a single tile this is stage 9, with the division by l at the end",
       check_one_tile},
      {12, "many tiles", "when the maximum rises, shrink both sums; the last tile may be short",
       check_many_tiles},
      {12, "no whole matrix",
       "keep only each row's m and l, and make each tile again in the backward pass",
       check_no_whole_matrix, /*is_required=*/true},
  };
}

}  // namespace track
