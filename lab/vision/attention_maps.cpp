#include <cmath>

#include "autograd/ops.hpp"
#include "lab/charts/svg.hpp"
#include "lab/vision/inspection.hpp"

namespace clearhead::vision {
namespace {

constexpr int64_t tile_side = 108, tile_gap = 8, tile_label = 18, tiles_across = 6;

// A PNG in base64, which needs no file beside the page.
std::string data_address(const Image& image) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const std::string png = png_of(image);
  std::string address = "data:image/png;base64,";
  for (size_t first = 0; first < png.size(); first += 3) {
    const size_t count = std::min<size_t>(png.size() - first, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < count; ++i) bits |= static_cast<uint8_t>(png[first + i]) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i)
      address += i <= count ? digits[(bits >> (18 - 6 * i)) & 63] : '=';
  }
  return address;
}

// Orange, which is the more opaque the larger a patch's weight is.
Image overlay_of(const Tensor& weights) {
  Image overlay = {weights.size(1), weights.size(0), 4};
  for (const double share : (weights / amax(weights)).to_vector()) {
    const auto opacity = static_cast<uint8_t>(std::isfinite(share) ? 220 * share : 0);
    overlay.bytes.insert(overlay.bytes.end(), {255, 110, 0, opacity});
  }
  return overlay;
}

charts::RowGroup numbers_of(int64_t head, const Tensor& weights) {
  charts::RowGroup group = {std::to_string(head), {}};
  for (const double weight : weights.to_vector()) {
    const int64_t patch = std::ssize(group.rows), side = weights.size(1);
    group.rows.push_back(
        fmt::format("{},{},{}", patch / side, patch % side, charts::csv_number(weight, 3)));
  }
  return group;
}

charts::Figure layer_map(const std::string& photo, const LayerInspection& layer, size_t number) {
  const int64_t heads = layer.entropy.size(0), rows = (heads + tiles_across - 1) / tiles_across;
  const auto width =
      static_cast<double>(std::min(heads, tiles_across) * (tile_side + tile_gap) + tile_gap);
  charts::Figure figure = {
      {fmt::format("heads_of_layer_{}", number), layer.name, ""},
      std::max(width, charts::column_width),
      charts::title_height + static_cast<double>(rows * (tile_side + tile_label) + tile_gap)};
  figure.columns = {"head", "row", "column", "weight"};
  charts::Svg svg(figure);
  figure.drawing +=
      fmt::format(R"(<defs><image id="photo-{0}" width="{1}" height="{1}" href="{2}"/></defs>)",
                  number, tile_side, photo);
  for (int64_t head = 0; head < heads; ++head) {
    const Tensor weights = select(layer.weight_on_patches, 0, head);
    const auto left = static_cast<double>(tile_gap + head % tiles_across * (tile_side + tile_gap));
    const int64_t row = head / tiles_across;
    const double top =
        charts::title_height + static_cast<double>(row * (tile_side + tile_label) + tile_label);
    svg.text(left, top - 8, fmt::format("head {}", head), "tick");
    svg.begin_group(
        "", charts::tip(fmt::format("max logit {}, entropy {}, largest weight {}",
                                    charts::short_number(select(layer.max_logit, 0, head).item()),
                                    charts::short_number(select(layer.entropy, 0, head).item()),
                                    charts::short_number(amax(weights).item()))));
    figure.drawing += fmt::format(
        R"(<use href="#photo-{0}" x="{1}" y="{2}"/><image x="{1}" y="{2}" width="{3}" height="{3}" )"
        R"(image-rendering="optimizeSpeed" style="image-rendering: pixelated" href="{4}"/>)",
        number, left, top, tile_side, data_address(overlay_of(weights)));
    svg.end_group();
    figure.groups.push_back(numbers_of(head, weights));
  }
  return figure;
}

}  // namespace

charts::Figures attention_maps(const Image& image, const std::vector<LayerInspection>& layers) {
  // In grey, so that any colour is attention's.
  const std::string photo =
      data_address(resized(with_channels(image, 1), tile_side, tile_side, Filter::bilinear));
  charts::Figures figures;
  for (const LayerInspection& layer : layers)
    figures.push_back(layer_map(photo, layer, figures.size()));
  return figures;
}

}  // namespace clearhead::vision
