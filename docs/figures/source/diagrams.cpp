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

// The demo's model with QK-Norm, trained on stories such as "Ada wrote 48213. Ben typed 48213."
void train_to_copy(const GPT& model) {
  const std::string text = generate_copying_stories();
  const CosineSchedule schedule = {.peak = 0.03, .steps = 300, .warmup = 50};
  AdamW optimizer(model.parameters());
  for (int64_t step = 0; step < schedule.steps; ++step) {
    optimizer.zero_grad();
    backward(model.loss(random_sequences(text, 32, 41, RandomKey(step))));
    optimizer.clip_grad_norm(1);
    optimizer.set_rate(schedule.rate(step));
    optimizer.step();
  }
}

Figure trained_attention() {
  const GPT model({.layers = 1, .width = 128, .heads = 8, .mlp = 64});
  train_to_copy(model);
  const std::string text = "Ada wrote 48213. Ben typed 48213";
  const int64_t length = std::ssize(text), first_query = length - 6;
  Pass pass{.patterns = true};
  const Tensor logits = model.forward(
      index_tensor(std::vector<int64_t>(text.begin(), text.end()), {1, length}), pass);
  const std::vector<int64_t> predicted = argmax(select(logits, 0, 0), 1).to_indices();
  const Tensor heads = reshape(pass.metric("patterns"), {-1, length, length});
  const Tensor copying = slice(slice(heads, 1, first_query, length - 1), 2, 10, 15);
  const int64_t head = argmax(sum(copying, {1, 2}), 0).to_indices()[0];
  const std::vector<double> weights = select(heads, 0, head).to_vector();

  Diagram d("trained", "Where one head of a trained model looks", 186);
  constexpr double left = 42, top = 66, width = 11, height = 22;
  const auto letter = [](int64_t id) { return id == ' ' ? "·" : std::string(1, char(id)); };
  d.svg.text(left, 38, "keys →");
  d.svg.text(4, top - 10, "query");
  d.svg.text(438, top - 10, "output", "end");
  for (int64_t key = 0; key < length - 1; ++key)
    d.svg.text(left + (key + 0.5) * width, top - 10, letter(text[key]), "middle");
  for (int64_t query = first_query; query < length - 1; ++query) {
    const double y = top + (query - first_query) * height;
    d.svg.text(20, y + height / 2, letter(text[query]), "middle");
    for (int64_t key = 0; key <= query; ++key)
      d.box({left + key * width, y, width, height}, "", 2 * weights[query * length + key]);
    d.svg.text(418, y + height / 2, letter(predicted[query]), "middle");
  }
  return d.figure;
}

// One query and three keys in a plane, and the weights that they give.
void draw_head(Diagram& d, double left, const std::string& label, const Tensor& q_and_keys) {
  constexpr double unit = 17, top = 262;
  const double middle = left + 70;
  d.svg.text(middle, 152, label, "middle");
  const std::vector<double> at = q_and_keys.to_vector();
  const std::array names = {"q", "k₁", "k₂", "k₃"};
  for (size_t i = 0; i < names.size(); ++i) {
    const double x = unit * at[2 * i], y = unit * at[2 * i + 1], beyond = 1 + 9 / std::hypot(x, y);
    d.arrow(middle, top - 14, middle + x, top - 14 - y);
    d.svg.text(middle + x * beyond, top - 14 - y * beyond, names[i], "middle");
  }
  const Tensor logits =
      matmul(slice(q_and_keys, 0, 1, 4), transpose(slice(q_and_keys, 0, 0, 1), 0, 1)) /
      std::sqrt(2);
  const std::vector<double> s = logits.to_vector(), p = softmax(reshape(logits, {3})).to_vector();
  for (size_t i = 0; i < 3; ++i) {
    d.box({left + 13 + 38.0 * i, top, 38, 22}, fmt::format("{:.1f}", s[i]), 0);
    d.box({left + 13 + 38.0 * i, top + 22, 38, 22}, fmt::format("{:.2f}", p[i]), p[i]);
  }
}

Figure qk_norm_mechanism() {
  Diagram d("mechanism", "QK-Norm keeps the angles, and drops the lengths", 316);
  d.box({8, 70, 24, 24}, "x", 0);
  for (const auto& [top, name] : {std::pair(44.0, "q"), std::pair(96.0, "k")}) {
    d.arrow(32, 82, 54, top + 12);
    d.box({54, top, 60, 24}, fmt::format("{0} = W{0} x", name), 0.2);
    d.arrow(114, top + 12, 132, top + 12);
    d.box({132, top, 104, 24}, "RMSNorm, gain", 1);
    d.arrow(236, top + 12, 254, top + 12);
    d.box({254, top, 46, 24}, "RoPE", 0.2);
    d.arrow(300, top + 12, 322, 82);
  }
  d.box({322, 70, 112, 24}, "softmax(q · k / √d)", 0.2);

  const Tensor vectors = tensor({0.3, 1.4, 1.2, 1.0, -0.7, 1.0, -1.4, 0.1}, {4, 2}, DType::f64);
  draw_head(d, 38, "at the start", vectors);
  draw_head(d, 172, "three times as long", 3 * vectors);
  draw_head(d, 306, "those, with QK-Norm", rms_norm(3 * vectors, {}));
  d.svg.text(4, 273, "logits");
  d.svg.text(4, 295, "weights");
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

Figure merges() {
  Diagram d("merges", "Three merges turn seven bytes into two tokens", 190);
  const std::pair<const char*, std::vector<std::string>> rows[] = {
      {"bytes", {"s", "i", "n", "g", "i", "n", "g"}},
      {"i + n", {"s", "in", "g", "in", "g"}},
      {"in + g", {"s", "ing", "ing"}},
      {"s + ing", {"sing", "ing"}}};
  double top = 36;
  for (const auto& [merge, tokens] : rows) {
    d.svg.text(30, top + 12, merge);
    double left = 110;
    for (const std::string& token : tokens) {
      const auto bytes = static_cast<double>(token.size());
      d.box({left, top, 40 * bytes - 4, 24}, token, (bytes - 1) / 3);
      left += 40 * bytes;
    }
    top += 36;
  }
  return d.figure;
}

}  // namespace

Figures lesson_diagrams() {
  return {strides(),
          graph(),
          jacobian_of_a_product(),
          attention_weights(),
          tiles(),
          block(),
          shared_keys(),
          registers(),
          shuffles(),
          trained_attention(),
          qk_norm_mechanism(),
          merges()};
}

}  // namespace clearhead::charts
