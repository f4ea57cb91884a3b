#include "lab/data/image.hpp"

#include <cmath>

#include "tensor/create.hpp"

namespace clearhead {
namespace {

constexpr int fraction_bits = 22;  // of a filter's weights, which are whole numbers

double filter_weight(Filter filter, double distance) {
  const double d = std::abs(distance);
  if (filter == Filter::bilinear) return std::max(1 - d, 0.0);
  return d < 1 ? (1.5 * d - 2.5) * d * d + 1 : d < 2 ? ((2.5 - 0.5 * d) * d - 4) * d + 2 : 0;
}

// Resamples the middle axis of bytes [outer, from, inner]. Each new pixel is a weighted mean of the
// old ones near its centre. When the image shrinks, the filter widens to cover them all.
std::vector<uint8_t> resampled(const std::vector<uint8_t>& bytes, int64_t from, int64_t to,
                               int64_t inner, Filter filter) {
  const int64_t outer = std::ssize(bytes) / (from * inner);
  const double ratio = static_cast<double>(from) / static_cast<double>(to);
  const double widening = std::max(ratio, 1.0);
  const double reach = (filter == Filter::bilinear ? 1 : 2) * widening;
  std::vector<uint8_t> result(outer * to * inner);
  std::vector<int32_t> weights;
  for (int64_t place = 0; place < to; ++place) {
    const double centre = (static_cast<double>(place) + 0.5) * ratio;
    const int64_t first = std::max<int64_t>(std::llround(centre - reach), 0);
    const int64_t count = std::min<int64_t>(std::llround(centre + reach), from) - first;
    const auto weight_of = [&](int64_t i) {
      return filter_weight(filter, (static_cast<double>(first + i) - centre + 0.5) / widening);
    };
    double total = 0;
    for (int64_t i = 0; i < count; ++i) total += weight_of(i);
    weights.resize(count);
    for (int64_t i = 0; i < count; ++i)
      weights[i] = static_cast<int32_t>(std::lround(weight_of(i) / total * (1 << fraction_bits)));

    for (int64_t row = 0; row < outer; ++row) {
      const uint8_t* source = &bytes[(row * from + first) * inner];
      uint8_t* target = &result[(row * to + place) * inner];
      for (int64_t column = 0; column < inner; ++column) {
        int64_t sum = 1 << (fraction_bits - 1);
        for (int64_t i = 0; i < count; ++i) sum += int64_t{weights[i]} * source[i * inner + column];
        target[column] = static_cast<uint8_t>(std::clamp<int64_t>(sum >> fraction_bits, 0, 255));
      }
    }
  }
  return result;
}

}  // namespace

Image resized(Image image, int64_t width, int64_t height, Filter filter) {
  if (width != image.width)
    image.bytes = resampled(image.bytes, image.width, width, image.channels, filter);
  if (height != image.height)
    image.bytes = resampled(image.bytes, image.height, height, width * image.channels, filter);
  return {width, height, image.channels, std::move(image.bytes)};
}

Image with_channels(Image image, int64_t channels) {
  if (image.channels == channels) return image;
  std::vector<uint8_t> bytes(image.width * image.height * channels);
  const std::vector<uint8_t>& old = image.bytes;
  // Grey is the luma of ITU-R BT.601, 0.299 R + 0.587 G + 0.114 B.
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] =
        channels == 3
            ? old[i / 3]
            : (19595 * old[3 * i] + 38470 * old[3 * i + 1] + 7471 * old[3 * i + 2] + 32768) >> 16;
  }
  return {image.width, image.height, channels, std::move(bytes)};
}

Image ImageFormat::fitted(Image image) const {
  if (channels == 1) image = with_channels(std::move(image), 1);
  return with_channels(resized(std::move(image), size, size, filter), channels);
}

Tensor ImageFormat::pixels(std::span<const uint8_t> bytes) const {
  const int64_t area = size * size, count = std::ssize(bytes) / (area * channels);
  Tensor result = empty({count, channels, size, size});
  auto* values = static_cast<float*>(Array(result).data);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double slope = scale / deviation[channel], offset = mean[channel] / deviation[channel];
    for (int64_t image = 0; image < count; ++image) {
      const uint8_t* source = &bytes[image * area * channels + channel];
      float* plane = &values[(image * channels + channel) * area];
      for (int64_t i = 0; i < area; ++i)
        plane[i] = static_cast<float>(source[i * channels] * slope - offset);
    }
  }
  return result;
}

}  // namespace clearhead
