// Labelled images, held in memory at the size that the model reads. docs/vision.md has the layouts.
#pragma once

#include "lab/data/data_files.hpp"
#include "lab/data/image.hpp"

namespace clearhead {

struct ImageSet {
  // The pixels [count, channels, size, size] and the labels [count] of these images.
  Tensors batch(std::span<const int64_t> images) const;

  ImageFormat format;
  std::vector<std::string> classes = {};
  std::vector<uint8_t> bytes = {};  // of every image in turn
  std::vector<int64_t> labels = {};
  std::vector<int64_t> training = {}, validation = {};  // each image's number is in one of these
};

// Fills a set that has only its format. `folders` are the paths that the files were found under.
// Give the set classes and channels if a model has them already; otherwise they are the data's.
void read_images(ImageSet& set, const DataFiles& files, const std::vector<std::string>& folders);

}  // namespace clearhead
