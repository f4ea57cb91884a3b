// A family is one of the model types of Hugging Face `transformers`, as a value: how its
// config.json is read and written, and what it calls the weights.
#pragma once

#include "lab/support/json_file.hpp"
#include "nn/config.hpp"

namespace clearhead {

struct WeightNames {
  std::string prefix, layers;  // such as "model." and "layers."; a file may leave off the first
  // Ours, and theirs: of a whole parameter, or else of each slice. One that is not here keeps our
  // name.
  std::map<std::string, std::string> names;
  bool transposes = false;                // it stores a block's matrices as [in, out]
  std::string output = "lm_head.weight";  // which takes no prefix
};

struct Family {
  std::string type, model_class;
  // Refuses, by name, what it cannot compute.
  GPTConfig (*read)(const Json& file);
  // The nearest that the type can come to the config. Reading it back tells how near that is.
  Json (*write)(const GPTConfig& config);
  WeightNames names;
};

// A model that several of them can express is saved as the first.
const std::vector<Family>& families();
const Family& family_named(const std::string& type);

}  // namespace clearhead
