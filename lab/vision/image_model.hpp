// What the image tasks and `inspect` need of a model.
#pragma once

#include "lab/data/image.hpp"
#include "nn/stack.hpp"

namespace clearhead::vision {

struct ImageModel : Module {
  // From images [batch, channels, size, size] to logits [batch, classes].
  virtual Tensor forward(const Tensor& images, Pass& pass) const = 0;
  virtual std::vector<Stack*> stacks() = 0;
  // Lays a layer's attention weights for one image over its patches: [heads, rows, columns].
  virtual Tensor weight_on_patches(int64_t layer, const Tensor& weights) const = 0;
};

// A model with all that is needed to show it an image, and to name its answer.
struct ImageClassifier {
  std::shared_ptr<ImageModel> model;
  ImageFormat format;
  std::vector<std::string> classes;  // none for a model that was saved without its classifier
  // For a Hugging Face model: the name and the shape that its files give each of our weights.
  std::map<std::string, std::pair<std::string, Shape>> stored_as = {};
};

}  // namespace clearhead::vision
