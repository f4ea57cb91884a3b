#include <cmath>
#include <fstream>
#include <numeric>

#include "docs/figures/source/figures.hpp"
#include "lab/charts/chart.hpp"
#include "lab/charts/svg.hpp"
#include "lab/support/json_file.hpp"
#include "lab/vision/swin.hpp"

namespace clearhead::charts {
namespace {

// A matrix of cells, each in the colour that its value numbers. A negative value leaves it blank.
void draw_cells(Svg& svg, double left, double top, double size, const Tensor& colours) {
  for (int i = 0; i < colours.size(0); ++i) {
    for (int j = 0; j < colours.size(1); ++j) {
      const Box box = {left + j * size, top + i * size, size, size};
      if (const double colour = select(select(colours, 0, i), 0, j).item(); colour >= 0) {
        svg.begin_group(fmt::format("colour{}", colour));
        svg.rect(box, "marker", R"( fill-opacity="0.6")");
        svg.end_group();
      }
      svg.rect(box, "frame");
    }
  }
}

// Heavy lines around the four squares of a grid.
void draw_quarters(Svg& svg, double left, double top, double side) {
  for (const double x : {left, left + side}) {
    for (const double y : {top, top + side}) svg.rect({x, y, side, side}, "line");
  }
}

Figure patches() {
  Figure figure = {{"patches", "An image becomes a sequence of tokens", ""}, 440, 170};
  Svg svg(figure);
  std::vector<double> pixels;
  for (const char pixel : std::string_view(" #  # ###### #### "
                                           " #### "
                                           " #### "
                                           "      "))
    pixels.push_back(pixel == '#' ? 1 : -1);
  const Tensor image = tensor(pixels, {6, 6});
  svg.text(14, 42, "6 × 6 pixels");
  draw_cells(svg, 14, 54, 17, image);
  draw_quarters(svg, 14, 54, 51);
  svg.text(140, 105, "→", "middle");
  svg.text(164, 42, "4 patches of 9 pixels");
  const Tensor rows = squeeze(vision::patches_of(reshape(image, {1, 1, 6, 6}), 3, 2), 0);
  for (int i = 0; i < 4; ++i) {
    const double top = 57 + 27 * i;
    draw_cells(svg, 164, top, 15, slice(rows, 0, i, i + 1));
    svg.text(308, top + 8, fmt::format("→ linear + position {}", i));
  }
  return figure;
}

Figure parallel_block() {
  Figure figure = {
      {"parallel_block", "ViT-22B's block: one norm, and two branches side by side", ""}, 440, 165};
  Svg svg(figure);
  const auto box = [&](Box at, const char* label) {
    svg.rect(at, "axis");
    svg.text(at.left + at.width / 2, at.top + at.height / 2, label, "middle");
  };
  svg.text(8, 40, "the residual stream →");
  svg.path(
      "M8 58H350M370 58H432M75 58V106M115 120H150M180 101H150V139H180M330 101H360M330 139H360V68",
      "axis");
  svg.path("M356 75L360 68L364 75M425 54L432 58L425 62M71 99L75 106L79 99", "axis");
  box({35, 106, 80, 28}, "RMSNorm");
  box({180, 87, 150, 28}, "attention with QK-Norm");
  box({180, 125, 150, 28}, "MLP");
  box({350, 48, 20, 20}, "+");
  return figure;
}

Figure shifted_windows() {
  Figure figure = {{"windows", "Each patch has the colour of its first window", ""}, 440, 190};
  Svg svg(figure);
  const Tensor half = floor(arange(8) / 4),
               grid = reshape(2 * unsqueeze(half, 1) + half, {1, 8, 8, 1});
  const auto panel = [&](double left, const char* label, const Tensor& colours) {
    svg.text(left, 42, label);
    draw_cells(svg, left, 54, 15, colours);
  };
  panel(14, "the first block", reshape(grid, {8, 8}));
  draw_quarters(svg, 14, 54, 60);
  panel(160, "the second, rolled by 2", reshape(vision::rolled(grid, 2), {8, 8}));
  draw_quarters(svg, 160, 54, 60);
  svg.text(306, 42, "its last window's mask");
  const Tensor visible = select(vision::Windows{8, 4, 2}.neighbours(Device::cpu), 0, 3);
  draw_cells(svg, 306, 54, 7.5, where(squeeze(visible, 0), 7, -1));
  return figure;
}

Figure log_spacing() {
  Chart chart = {{"log_spacing", "The MLP's input, for a trained window of 8", ""},
                 "spacing",
                 {"offset, in patches", "offset", Scale::linear},
                 {"input", "input", Scale::linear},
                 {{"linear", 0}, {"log-spaced", 1}}};
  for (int offset = 0; offset < 24; ++offset) {
    chart.series[0].points.push_back({1.0 * offset, offset / 7.0});
    chart.series[1].points.push_back({1.0 * offset, std::log2(1 + 8.0 * offset / 7) / 3});
  }
  return draw_lines(chart);
}

}  // namespace

Figures vision_figures() { return {patches(), parallel_block(), shifted_windows(), log_spacing()}; }

Figures window_figures(const std::filesystem::path& results) {
  std::map<std::string, std::map<double, std::vector<double>>> same_image, larger_image;
  std::ifstream file(results);
  for (std::string line; std::getline(file, line);) {
    const Json evaluated = Json::parse(line);
    for (const Json& row : evaluated.at("results")) {
      const Json& flags = row.at("flags");
      const std::string bias = row.at("settings").at("position_bias");
      const double window = flags.at("window_size"), accuracy = row.at("accuracy");
      // The trained sizes, an image of 32 with a window of 4, are in both charts.
      const bool grows = flags.value("image_size", 32.0) == 8 * window;
      if (grows) larger_image[bias][window].push_back(accuracy);
      if (!flags.contains("image_size")) same_image[bias][window].push_back(accuracy);
    }
  }
  const auto draw = [](const Caption& caption, const auto& by_bias) {
    Chart chart = {caption,
                   "position bias",
                   {"window size", "window_size", Scale::linear},
                   {"accuracy", "accuracy", Scale::linear},
                   {},
                   "the range over the seeds"};
    for (const auto& [bias, by_window] : by_bias) {
      Series& series = chart.series.emplace_back(Series{bias, 1 - chart.series.size()});
      for (const auto& [window, seeds] : by_window) {
        const auto count = static_cast<double>(seeds.size());
        series.points.push_back({window, std::accumulate(seeds.begin(), seeds.end(), 0.0) / count,
                                 std::ranges::min(seeds), std::ranges::max(seeds), count});
      }
    }
    return draw_lines(chart);
  };
  return {draw({"larger_window", "A larger window on the same image", ""}, same_image),
          draw({"larger_image", "The image grows with the window", ""}, larger_image)};
}

}  // namespace clearhead::charts
