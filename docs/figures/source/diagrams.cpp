#include <cmath>

#include "docs/figures/source/figures.hpp"
#include "lab/charts/svg.hpp"

namespace clearhead::charts {
namespace {

constexpr double cell = 28;

class Diagram {
 public:
  Diagram(const char* name, const char* title, double height)
      : figure({{name, title, ""}, 440, height}), svg(figure) {}

  // `shade` is from 0 to 1.
  void box(Box at, const std::string& label, double shade = 0.5) {
    svg.begin_group("colour1");
    svg.rect(at, "marker", fmt::format(R"( fill-opacity="{:.2f}")", 0.5 * shade));
    svg.end_group();
    svg.rect(at, "axis");
    svg.text(at.left + at.width / 2, at.top + at.height / 2, label, "middle");
  }

  // Each cell is shaded by its value.
  void matrix(double left, double top, const std::string& label, const Tensor& x,
              double width = cell) {
    svg.text(left, top - 10, label);
    const std::vector<double> values = x.to_vector();
    const double low = amin(x).item(), high = amax(x).item();
    size_t next = 0;
    for (int i = 0; i < x.size(0); ++i) {
      for (int j = 0; j < x.size(1); ++j, ++next)
        box({left + j * width, top + i * cell, width, cell},
            fmt::format("{:g}", std::round(values[next] * 100) / 100),
            (values[next] - low) / (high - low));
    }
  }

  void arrow(double x1, double y1, double x2, double y2) {
    svg.line(x1, y1, x2, y2, "axis");
    const double angle = std::atan2(y2 - y1, x2 - x1);
    for (const double side : {-0.4, 0.4})
      svg.line(x2, y2, x2 - 7 * std::cos(angle + side), y2 - 7 * std::sin(angle + side), "axis");
  }

  Figure figure;
  Svg svg;
};

Figure strides() {
  Diagram d("strides", "Two tensors, one storage", 215);
  const Tensor storage = 10 + arange(6, DType::f64), x = reshape(storage, {2, 3});
  d.matrix(130, 50, "the storage", unsqueeze(storage, 0));
  d.matrix(70, 122, fmt::format("x, strides {}", x.strides()), x);
  d.matrix(270, 122, fmt::format("transpose, strides {}", transpose(x, 0, 1).strides()),
           transpose(x, 0, 1));
  d.arrow(185, 80, 150, 102);
  d.arrow(245, 80, 280, 102);
  return d.figure;
}

Figure graph() {
  Diagram d("graph", "Values go forwards along the arrows, and gradients go back", 190);
  const Tensor x = full({}, 3).set_requires_grad(), w = full({}, 2).set_requires_grad(), h = x * w,
               s = h + x, y = h * s;
  const auto node = [&](double left, double top, const std::string& name, const Tensor& value) {
    d.box({left, top, 84, 22}, fmt::format("{} = {:g}", name, value.item()));
    d.box({left, top + 22, 84, 22},
          fmt::format("d{} = {:g}", name[0], grad(y, {value}, {.keep_graph = true})[0].item()), 0);
  };
  node(8, 40, "w", w);
  node(8, 130, "x", x);
  node(126, 40, "h = x · w", h);
  node(232, 130, "s = h + x", s);
  node(346, 40, "y = h · s", y);
  d.arrow(92, 62, 126, 62);
  d.arrow(92, 130, 136, 84);
  d.arrow(92, 152, 232, 152);
  d.arrow(200, 84, 242, 130);
  d.arrow(210, 62, 346, 62);
  d.arrow(306, 130, 356, 84);
  return d.figure;
}

Figure jacobian_of_a_product() {
  Diagram d("jacobian", "The Jacobian of Y = AB with respect to A", 175);
  const Tensor b = tensor({5, 6, 7, 8}, {2, 2}, DType::f64);
  d.matrix(60, 52, "B", b);
  d.matrix(200, 52, "a row for each element of Y",
           reshape(jacobian([&](const Tensors& a) { return matmul(a[0], b); }, {ones_like(b)})[0],
                   {4, 4}));
  return d.figure;
}

Figure attention_weights() {
  Diagram d("attention", "Causal attention's weights, for random queries and keys", 232);
  const Tensor q = randn({1, 1, 6, 8}, DType::f64, RandomKey(1)),
               k = randn(q.shape(), DType::f64, RandomKey(2));
  const Tensor identity =
      reshape((unsqueeze(arange(6), 1) == arange(6)).to(DType::f64), {1, 1, 6, 6});
  d.matrix(110, 52, "keys →", reshape(attention(q, k, identity, {.causal = true}), {6, 6}), 38);
  d.svg.text(102, 66, "queries ↓", "end");
  return d.figure;
}

Figure tiles() {
  Diagram d("tiles", "The logits, one tile at a time", 176);
  d.svg.text(70, 42, "keys →");
  d.svg.text(62, 66, "queries ↓", "end");
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) {
      const bool is_now = i == 2 && j == 1, is_done = i < 2 || (i == 2 && j < 1);
      d.box({70.0 + j * 60, 52 + i * cell, 60, cell},
            j > i     ? "masked"
            : is_now  ? "now"
            : is_done ? "done"
                      : "to come",
            j > i    ? 0
            : is_now ? 1
                     : 0.25);
    }
  }
  d.arrow(312, 122, 345, 122);
  d.box({347, 108, 70, cell}, "m, l and o", 1);
  return d.figure;
}

Figure block() {
  Diagram d("block", "One block", 140);
  d.svg.text(8, 40, "the residual stream");
  double from = 8;
  for (const auto& [left, branch] : {std::pair(24.0, "attention"), std::pair(226.0, "MLP")}) {
    d.arrow(from, 58, left + 160, 58);
    d.arrow(left + 35, 58, left + 35, 98);
    d.box({left, 98, 70, cell}, "RMSNorm", 0.2);
    d.arrow(left + 70, 112, left + 112, 112);
    d.box({left + 112, 98, 76, cell}, branch);
    d.arrow(left + 170, 98, left + 170, 68);
    d.box({left + 160, 48, 20, 20}, "+", 0);
    from = left + 180;
  }
  d.arrow(from, 58, 434, 58);
  return d.figure;
}

Figure shared_keys() {
  Diagram d("cache", "Only the key and value heads are cached", 160);
  double left = 10;
  for (const int shared_by : {1, 2, 4}) {
    for (int head = 0; head < 4; ++head) {
      const int first = head / shared_by * shared_by;
      const double middle = left + 32 * (first + shared_by / 2.0);
      d.box({left + 32 * head + 2, 40, cell, 24}, "q", 0);
      d.arrow(left + 32 * head + 16, 64, middle, 102);
      if (head == first) d.box({middle - cell / 2, 102, cell, 24}, "k, v", 1);
    }
    d.svg.text(left + 64, 142, counted(4 / shared_by, "key head"), "middle");
    left += 146;
  }
  return d.figure;
}

Figure registers() {
  Diagram d("registers", "One step of a tile: 6 loads, 8 multiply-adds", 190);
  for (int j = 0; j < 2; ++j) d.box({170.0 + 100 * j, 36, 100, 24}, "a vector of b", 1);
  for (int i = 0; i < 4; ++i) {
    d.box({70, 68 + i * cell, 92, cell}, "a number of a", 1);
    for (int j = 0; j < 2; ++j)
      d.box({170.0 + 100 * j, 68 + i * cell, 100, cell}, "sum += a · b", 0.2);
  }
  return d.figure;
}

Figure shuffles() {
  Diagram d("shuffle", "A sum across eight lanes", 250);
  Tensor values = 1 + arange(8, DType::f64);
  double top = 36;
  for (int bit = 4; bit > 0; bit /= 2, top += 60) {
    std::vector<int64_t> partners(8);
    for (int lane = 0; lane < 8; ++lane) {
      d.box({70.0 + 45 * lane, top, cell, 22}, fmt::format("{:g}", values.to_vector()[lane]));
      partners[lane] = lane ^ bit;
      for (const int to : {lane, lane ^ bit})
        d.svg.line(84 + 45 * lane, top + 22, 84 + 45 * to, top + 60, "axis");
    }
    d.svg.text(14, top + 41, fmt::format("bit {}", bit));
    values = values + gather(values, 0, index_tensor(partners, {8}));
  }
  for (int lane = 0; lane < 8; ++lane)
    d.box({70.0 + 45 * lane, top, cell, 22}, fmt::format("{:g}", values.to_vector()[lane]), 1);
  return d.figure;
}

}  // namespace

Figures lesson_diagrams() {
  return {strides(),           graph(),     jacobian_of_a_product(),
          attention_weights(), tiles(),     block(),
          shared_keys(),       registers(), shuffles()};
}

}  // namespace clearhead::charts
