// A family is one of the model types of Hugging Face `transformers`, as a value: how its
// config.json is read and written, and what it calls the weights.
#pragma once

#include "lab/support/json_file.hpp"
#include "nn/config.hpp"

namespace clearhead {

// One of their matrices that is several of our slices: one after another, or else head by head.
struct JoinedWeight {
  std::string theirs;
  std::vector<std::string> ours;
  bool by_head;
};

struct WeightNames {
  std::string prefix, layers;  // such as "model." and "layers."; a file may leave off the first
  // Ours, and theirs: of a whole parameter, or else of each slice. One that is not here keeps our
  // name. # stands for an expert's number.
  std::map<std::string, std::string> names;
  bool transposes = false;                // it stores a block's matrices as [in, out]
  std::string output = "lm_head.weight";  // which takes no prefix
  std::vector<JoinedWeight> joined = {};
  // Its files may have further layers, which predict later tokens and only help training.
  bool has_prediction_layers = false;
};

struct Family {
  std::string type, model_class;
  // Refuses, by name, what it cannot compute.
  GPTConfig (*read)(const Json& file);
  // The nearest that the type can come to the config. Reading it back tells how near that is.
  Json (*write)(const GPTConfig& config);
  WeightNames names;
  // For --family: a config with these sizes, and the type's block.
  GPTConfig (*block)(GPTConfig sizes);
};

// A model that several of them can express is saved as the first.
const std::vector<Family>& families();
const Family& family_named(const std::string& type);

}  // namespace clearhead
