#include "tests/support.hpp"

TEST_CASE("a graph shows its ops, its shapes and the values that it holds") {
  const Tensor x = leaf(f64({1, 2}));
  const Tensor y = sum((x + 1) * 3, {0}, keep_dims);
  CHECK_EQ(to_graphviz(y, {{"x", x}}), R"(digraph {
  node [shape=box, fontname=monospace];
  1 [label="x\nf64 [2]\n= [1, 2]", style=rounded];
  2 [label="#2 add\nf64 [2]\n= [2, 3]"];
  1 -> 2;
  3 [label="#3 multiply\nf64 [2]\nsaves 3"];
  2 -> 3;
  4 [label="#4 sum\nf64 [1]\n= [15]"];
  3 -> 4;
}
)");
  backward(y);
  const std::string freed = to_graphviz(y);
  CHECK(contains(freed, R"("#1 leaf\nf64 [2]\ngrad [3, 3]")"));
  CHECK(contains(freed, R"("#2 add\nf64 [2]")"));
}

TEST_CASE("names stay text, and large or overwritten values are left out") {
  const Tensor x = leaf(noise({13}, 1));
  CHECK(contains(to_graphviz(x, {{"a \"b\" \\N &lt;\né", x}}),
                 R"([label="a \"b\" \\N &amp;lt;\né\nf64 [13]", )"));
  const Tensor w = leaf(f64({2}));
  const Tensor y = w * w;
  assign(detach(w), 77);
  CHECK_FALSE(contains(to_graphviz(y), "77"));
  CHECK_REFUSED(to_graphviz(f64({1})), "to_graphviz: there is no graph");
  CHECK_REFUSED(trace_backward(f64({1})), "trace_backward: there is no graph");
}

TEST_CASE("a trace follows several outputs, broadcasting and fan-out") {
  const Tensor x = leaf(f64({1, 2, 3}));
  const Tensors parts = split(x, {1, 2});
  const Tensor y = parts[0] * parts[1] + parts[1];
  CHECK(contains(to_graphviz(y), "2 -> 3 [label=\".1\"];"));
  int edges_seen = 0;
  const BackwardOptions options = {.cotangent = f64({1, 10}),
                                   .observer = [&](const auto&... /*edge*/) { ++edges_seen; }};
  CHECK_EQ(trace_backward(y, {{"x", x}}, options), R"(#4 add receives [1, 10]
  -> #3 multiply: [1, 10]
  -> #2.1 split: [1, 10]
#3 multiply receives [1, 10]
  -> #2.0 split: [32], summed from [2] to [1]
  -> #2.1 split: [1, 10]
#2.0 split receives [32]
#2.1 split receives [2, 20], the sum of 2
  -> x: [32, 2, 20]
x receives [32, 2, 20]
)");
  CHECK_EQ(edges_seen, 5);
  CHECK_EQ(x.grad().to_vector(), Values{32, 2, 20});
}

TEST_CASE("a whole model and a long chain can be shown") {
  const GPT model({.layers = 1, .width = 8, .heads = 2, .mlp = 8});
  const Tensor loss = model.loss(randint(256, {2, 5}));
  CHECK(contains(to_graphviz(loss), "attention\\nf32 [2, 2, 4, 4]"));
  const Tensor table = model.parameters()[0].value;
  const std::string trace = trace_backward(loss, {{"table", table}});
  CHECK(contains(trace, fmt::format("table receives f32 [256, 8] of norm {:.4g}, the sum of 2",
                                    l2_norm(table.grad()).item())));

  Tensor chain = leaf(f64({1}));
  for (int link = 0; link < 20000; ++link) chain = reshape(chain, {1});
  CHECK(contains(to_graphviz(chain), "20000 -> 20001;"));
}
