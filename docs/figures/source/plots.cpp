#include <cmath>

#include "docs/figures/source/figures.hpp"
#include "lab/charts/chart.hpp"

namespace clearhead::charts {
namespace {

using Curves = std::vector<std::pair<std::string, std::function<double(double)>>>;

// Each curve at each of the places.
Figure plot(const Caption& caption, const Quantity& x, const Quantity& y, const Tensor& places,
            const Curves& curves) {
  Chart chart = {caption, "curve", x, y};
  for (const auto& [name, f] : curves) {
    Series& series = chart.series.emplace_back(Series{name, chart.series.size()});
    for (const double place : places.to_vector()) series.points.push_back({place, f(place)});
  }
  return draw_lines(chart);
}

Tensor count_to(int64_t count) { return arange(count, DType::f64); }
Quantity on_log_scale(const char* label) { return {label, label, Scale::log}; }
Quantity on_linear_scale(const char* label) { return {label, label, Scale::linear}; }

Figure differences() {
  const auto error = [](DType dtype, double back) {
    return [=](double h) {
      const Tensor x = (1 + count_to(1000) / 1000).to(dtype), high = x + h, low = x - back * h;
      return amax(abs((high * high * high - low * low * low) / ((1 + back) * h) - 3 * x * x))
          .item();
    };
  };
  return plot({"differences", "The error of the slope of x³", ""}, on_log_scale("step"),
              on_log_scale("worst error"), pow(10, count_to(12) - 12),
              {{"one-sided f64", error(DType::f64, 0)},
               {"central f64", error(DType::f64, 1)},
               {"central f32", error(DType::f32, 1)}});
}

Figure saturation() {
  const auto slope = [](Tensor (*f)(const Tensor&)) {
    return [=](double scale) {
      const Tensor x = (scale * log(tensor({1, 2, 5}, {3}, DType::f64))).set_requires_grad();
      return std::abs(grad(select(f(x), 0, 1), {x})[0].to_vector()[1]);
    };
  };
  return plot({"saturation", "The gradient at a losing logit", ""},
              on_linear_scale("scale of the logits"), on_log_scale("size of the gradient"),
              1 + count_to(20),
              {{"softmax", slope([](const Tensor& x) { return softmax(x); })},
               {"cross-entropy", slope([](const Tensor& x) { return log_softmax(x); })}});
}

Figure epsilon() {
  const auto size_with = [](double eps) {
    return [=](double scale) {
      const Tensor x = (scale * tensor({1, 1, 7, 7}, {4}, DType::f64)).set_requires_grad();
      return l2_norm(grad(select(rms_norm(x, {}, eps), 0, 0), {x})[0]).item();
    };
  };
  return plot({"epsilon", "RMSNorm's gradient, as x shrinks", ""}, on_log_scale("x times"),
              on_log_scale("length of dx"), pow(10, count_to(9) - 6),
              {{"ε = 0", size_with(0)}, {"ε = 1e-6", size_with(1e-6)}});
}

Figure distance() {
  const auto product = [](double positions) {
    return sum(rope(ones({1, 64}, DType::f64),
                    rope_angles(full({1}, positions, DType::f64), 64, DType::f64)))
        .item();
  };
  return plot({"distance", "ones · ones after RoPE, with 64 channels", ""},
              on_linear_scale("distance"), on_linear_scale("product"), count_to(256),
              {{"product", product}});
}

Figure rounding() {
  const auto in = [](Fp8 format) {
    return [=](double x) { return round_to_fp8(full({}, x), format).item(); };
  };
  return plot({"rounding", "Rounding to 8 bits", ""}, on_linear_scale("number"),
              on_linear_scale("rounded"), count_to(400) / 50,
              {{"E5M2", in(Fp8::e5m2)}, {"E4M3", in(Fp8::e4m3)}});
}

// The runs of lessons 11 and 12.
Series trained(const Series& named, QKNormForm form, double rate, const std::string& metric) {
  const FlushSubnormals at_full_speed;
  const GPT model({.layers = 2, .width = 64, .heads = 4, .mlp = 128, .qk_norm = form});
  const Corpus corpus(generate_stories(), model.config().context);
  const CosineSchedule schedule = {.peak = rate, .steps = 150, .warmup = 75};
  AdamW optimizer(model.parameters());
  Series series = named;
  for (int64_t step = 0; step < schedule.steps; ++step) {
    Pass pass{.statistics = true};
    optimizer.zero_grad();
    backward(model.loss(corpus.training_batch(6, 0, step), pass));
    series.points.push_back({static_cast<double>(step), amax(pass.metric(metric)).item()});
    optimizer.clip_grad_norm(1);
    optimizer.set_rate(schedule.rate(step));
    optimizer.step();
  }
  return series;
}

}  // namespace

Figures lesson_plots() {
  using Form = QKNormForm;
  return {differences(),
          saturation(),
          epsilon(),
          distance(),
          rounding(),
          draw_lines({{"collapse", "The largest logit, without QK-Norm", ""},
                      "run",
                      on_linear_scale("step"),
                      on_log_scale("max logit"),
                      {trained({"rate 0.1", 0}, Form::none, 0.1, "max_logit"),
                       trained({"rate 0.01", 1}, Form::none, 0.01, "max_logit")}}),
          draw_lines({{"qk_norm", "The loss at a rate of 0.1", ""},
                      "run",
                      on_linear_scale("step"),
                      on_linear_scale("loss"),
                      {trained({"no QK-Norm", 0}, Form::none, 0.1, "loss"),
                       trained({"QK-Norm", 1}, Form::rms, 0.1, "loss")}})};
}

}  // namespace clearhead::charts
