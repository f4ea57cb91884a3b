// What the tests of images and of the vision models share.
#pragma once

#include "lab/data/image.hpp"
#include "tests/lab/command.hpp"

// tests/fixtures/vision.py writes these.
inline std::filesystem::path vision_fixture(const std::string& name) {
  return std::filesystem::path(CLEARHEAD_FIXTURES) / "vision" / name;
}

inline void write_image(const ScratchFolder& folder, const std::string& name, const Image& image) {
  std::filesystem::create_directories((folder / name).parent_path());
  folder.write(name, png_of(image));
}

inline void write_flat_image(const ScratchFolder& folder, const std::string& name,
                             const std::vector<uint8_t>& colour, int64_t width = 3) {
  write_image(folder, name,
              resized({1, 1, std::ssize(colour), colour}, width, 3, Filter::bilinear));
}
