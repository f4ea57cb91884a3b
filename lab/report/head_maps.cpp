#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "lab/charts/chart.hpp"
#include "lab/charts/svg.hpp"
#include "lab/report/head_figures.hpp"

namespace clearhead::reporting {
namespace {

constexpr size_t most_layers_or_heads = 48;

// Five points of viridis (Smith and van der Walt), whose lightness rises evenly for every reader.
std::string fill_for(double fraction) {
  constexpr std::array<std::array<double, 3>, 5> stops = {
      {{68, 1, 84}, {59, 82, 139}, {33, 145, 140}, {94, 201, 98}, {253, 231, 37}}};
  const size_t below = std::min(static_cast<size_t>(fraction * 4), size_t{3});
  const double share = fraction * 4 - static_cast<double>(below);
  const auto mixed = [&](size_t channel) {
    return std::lround(std::lerp(stops[below][channel], stops[below + 1][channel], share));
  };
  return fmt::format(R"( fill="#{:02x}{:02x}{:02x}")", mixed(0), mixed(1), mixed(2));
}

// An entropy of 1e-17 is better read as 0.00.
std::string cell_label(double value) {
  return std::abs(value) < 10 ? fmt::format("{:.2f}", value) : short_number(value);
}

void draw_colour_bar(Svg& svg, Box bar, const Axis& axis, const std::string& label) {
  constexpr double slices = 32;
  for (int slice = 0; slice < slices; ++slice) {
    const double top = bar.bottom() - bar.height * (slice + 1) / slices;
    svg.rect({bar.left, top, bar.width, bar.height / slices + 0.3}, "cell",
             fill_for((slice + 0.5) / slices));
  }
  for (const Tick& tick : axis.ticks()) {
    const double y = bar.bottom() - axis.fraction(tick.value) * bar.height;
    svg.line(bar.right(), y, bar.right() + 3, y, "axis");
    svg.text(bar.right() + 5, y, tick.label, "tick");
  }
  svg.upright_text(column_width - margin - 5, bar.top + bar.height / 2, label);
}

Figure draw_map(const Caption& caption, const std::string& run, const HeadValues& values,
                const Quantity& quantity, const Axis& axis,
                const std::vector<std::string>& names = {}) {
  Figure figure = {.caption = caption,
                   .columns = {"run", "step", "layer", "head", quantity.column}};
  RowGroup& numbers = figure.groups.emplace_back(RowGroup{run, {}});
  Svg svg(figure);
  const size_t layers = std::min(values.by_layer.size(), most_layers_or_heads);
  const size_t heads = std::min(values.by_layer[0].size(), most_layers_or_heads);
  if (layers < values.by_layer.size() || heads < values.by_layer[0].size())
    figure.caption.note += fmt::format(" Only the first {} layers and {} heads.", layers, heads);

  figure.caption.note += axis.caveat();

  const double room = names.empty() ? 0 : 62;
  const auto name_of = [&](size_t layer) {
    return names.empty() ? std::to_string(layer) : names[layer];
  };
  const Box box = {42 + room, title_height + 6, 232 - room,
                   std::clamp(16.0 * layers, 130.0, 300.0)};
  const double width = box.width / heads, height = box.height / layers;
  const auto is_labelled = [](size_t index, double size) {
    return index % static_cast<size_t>(std::ceil(16 / size)) == 0;
  };
  for (size_t layer = 0; layer < layers; ++layer) {
    const double top = box.top + height * layer;
    if (is_labelled(layer, height))
      svg.text(box.left - 5, top + height / 2, shortened(name_of(layer), room + 30, font_size - 2),
               "tick end");
    for (size_t head = 0; head < heads; ++head) {
      const double value = values.by_layer[layer][head], fraction = axis.fraction(value);
      const double left = box.left + width * head, gap = std::min(width, height) / 30;
      const std::string about =
          fmt::format("layer {}, head {}: {}", name_of(layer), head, csv_number(value));
      svg.rect({left, top, width - gap, height - gap}, "cell", fill_for(fraction) + tip(about));
      const std::string label = cell_label(value);
      if (text_width(label, font_size) + 3 <= width && width >= 30 && height >= 14) {
        svg.text(left + width / 2, top + height / 2, label,
                 fraction < 0.5 ? "middle on-dark" : "middle on-light");
      }
      numbers.rows.push_back(
          fmt::format("{},{},{},{}", values.step, layer, head, csv_number(value)));
    }
  }
  for (size_t head = 0; head < heads; ++head) {
    if (!is_labelled(head, width)) continue;
    svg.text(box.left + width * (head + 0.5), box.bottom() + 9, std::to_string(head),
             "tick middle");
  }
  if (names.empty()) svg.upright_text(margin + 5, box.top + box.height / 2, "layer");
  svg.text(box.left + box.width / 2, box.bottom() + 24, "head", "middle");
  draw_colour_bar(svg, {box.right() + 10, box.top, 10, box.height}, axis,
                  axis.name(quantity.label));
  figure.height = box.bottom() + 32 + margin;
  return figure;
}

void add_maps(const std::vector<RunHistory>& runs, HeadValues History::*member,
              const std::string& title, const Quantity& quantity, Figures& figures) {
  std::vector<double> all;
  for (const RunHistory& run : runs) {
    for (const std::vector<double>& layer : (run.history.*member).by_layer)
      all.insert(all.end(), layer.begin(), layer.end());
  }
  const Axis axis(all, quantity.scale, 5);
  for (size_t i = 0; i < runs.size(); ++i) {
    const HeadValues& values = runs[i].history.*member;
    if (values.by_layer.empty()) continue;
    const Caption caption = {
        fmt::format("{}_by_head_{}", quantity.column, i + 1), title + ": " + runs[i].name,
        fmt::format("At step {}, the last{}.", values.step,
                    values.step < runs[i].history.last_step ? " that was finite" : "")};
    figures.push_back(draw_map(caption, runs[i].name, values, quantity, axis,
                               layer_names(*runs[i].run, values.by_layer.size())));
  }
}

}  // namespace

std::vector<std::string> layer_names(const RunResult& run, size_t layers) {
  std::vector<std::string> names;
  for (const Json& listed : run.settings.value("attention_layers", Json::array())) {
    const std::string name =
        visible(listed.is_string() ? listed.get<std::string>() : listed.dump());
    names.push_back(name.substr(0, name.rfind(".attention")));
  }
  if (names.size() != layers) names.clear();
  return names;
}

Figures head_maps(const std::vector<RunHistory>& runs) {
  Figures figures;
  add_maps(runs, &History::max_logit, "Max logit", {"max logit", "max_logit", Scale::log}, figures);
  add_maps(runs, &History::entropy, "Entropy", {"entropy (nats)", "entropy", Scale::from_zero},
           figures);
  return figures;
}

Figures inspection_maps(const Inspection& found) {
  Figures figures;
  const auto draw = [&](const HeadMeasure& measure) {
    const Tensor& by_head = found.heads.at(measure.name);
    const std::vector<double> all = by_head.to_vector();
    if (std::none_of(all.begin(), all.end(), [](double x) { return std::isfinite(x); })) return;
    HeadValues values = {found.step.value_or(0), {}};
    for (auto layer = all.begin(); layer != all.end(); layer += by_head.size(1))
      values.by_layer.emplace_back(layer, layer + by_head.size(1));
    const bool ran_away = *std::max_element(all.begin(), all.end()) > 100;
    const Scale scale = ran_away             ? Scale::log
                        : measure.is_largest ? Scale::linear
                                             : Scale::from_zero;
    figures.push_back(draw_map({fmt::format("{}_by_head", measure.name), measure.title, ""},
                               found.name, values, {measure.name, measure.name, scale},
                               Axis(all, scale, 5)));
  };
  std::for_each(text_measures.begin(), text_measures.end(), draw);
  std::for_each(job_measures.begin(), job_measures.end(), draw);
  return figures;
}

}  // namespace clearhead::reporting
