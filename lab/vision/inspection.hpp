// One look inside a model, as it classifies an image.
#pragma once

#include "lab/charts/figure.hpp"
#include "lab/vision/image_model.hpp"

namespace clearhead::vision {

// Layers may differ in their number of heads and in their grid. All tensors are on the CPU.
struct LayerInspection {
  std::string name;
  Tensor max_logit, entropy;      // [heads]
  Tensor weight_on_patches = {};  // [heads, rows, columns]
};

struct ImageInspection {
  Tensor logits;  // [classes]
  std::vector<LayerInspection> layers = {};
};

// `pixels` is [1, channels, size, size]. The weights on the patches are costly, so they are
// optional.
ImageInspection inspect_image(const ImageModel& model, const Tensor& pixels, bool with_weights);

// "pixel_values", "logits", the cross-entropy "loss" of the likeliest class, and its gradient as
// "grad." and the name that the model's files give each weight.
NamedTensors differentiate_image(const ImageClassifier& classifier, const Tensor& pixels);

// For each layer, the image once for each head, coloured where that head looks.
charts::Figures attention_maps(const Image& image, const std::vector<LayerInspection>& layers);

}  // namespace clearhead::vision
