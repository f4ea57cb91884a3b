// Hugging Face folders of the model_types `vit` and `swinv2`.
#pragma once

#include "lab/vision/image_model.hpp"

namespace clearhead::vision {

// On the CPU, in f32. Refuses, by name, a setting or a tensor that does not fit our models.
ImageClassifier load_pretrained(const std::filesystem::path& folder);

}  // namespace clearhead::vision
