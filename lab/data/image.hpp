// Images in memory, and how they become a model's input.
#pragma once

#include <filesystem>
#include <span>

#include "tensor/tensor.hpp"

namespace clearhead {

// One byte for each channel of each pixel, row by row from the top.
struct Image {
  int64_t width = 0, height = 0;
  int64_t channels = 0;  // 1 for grey, 3 for RGB, and one more with alpha
  std::vector<uint8_t> bytes = {};
};

constexpr int64_t most_image_pixels = 180'000'000;

// Over mid-grey, both black and white drawings stay visible. `transformers` drops the alpha.
enum class Alpha : std::uint8_t { over_grey, dropped };
enum class Filter : std::uint8_t { bilinear, bicubic };

// A PNG or JPEG file as upright grey or RGB. A damaged or oversized file is refused by its name.
Image read_image(const std::filesystem::path& path, Alpha alpha);
// The contents of a PNG file.
std::string png_of(const Image& image);

// From grey to RGB, or the other way.
Image with_channels(Image image, int64_t channels);
// With antialiasing. It rounds as Pillow does, so a model sees the bytes that it would in Python.
Image resized(Image image, int64_t width, int64_t height, Filter filter);

// What a model expects of its images.
struct ImageFormat {
  // Stretches the image to the square, and converts its channels.
  Image fitted(Image image) const;
  // [count, channels, size, size], from the bytes of that many fitted images.
  Tensor pixels(std::span<const uint8_t> bytes) const;

  int64_t size = 0, channels = 0;
  Filter filter = Filter::bilinear;
  Alpha alpha = Alpha::over_grey;
  // A byte b becomes (b · scale − mean) / deviation, with the numbers of its channel.
  double scale = 1.0 / 255;
  std::array<double, 3> mean = {0.5, 0.5, 0.5}, deviation = {0.5, 0.5, 0.5};
};

}  // namespace clearhead
