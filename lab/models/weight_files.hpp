// A folder's model.safetensors, or the shards that its index lists, matched to a model.
#pragma once

#include <list>

#include "lab/models/config_file.hpp"
#include "lab/models/weight_names.hpp"
#include "tensor/safetensors_reader.hpp"

namespace clearhead {

// Converts as it goes, and holds no more than a few rows, or one joined matrix, beside the
// destination.
void read_into(const StoredWeight& destination, SafetensorsReader& file, const std::string& name);

class WeightFiles {
 public:
  // Reads the headers alone.
  explicit WeightFiles(const std::filesystem::path& folder);

  // Whether the files hold an output table that is not a copy of the embedding.
  bool has_separate_output();
  // Refuses a weight that is missing, unexpected or of another shape.
  void fill(const GPT& model);
  // Under the names that these files use.
  NamedTensors gradients(const GPT& model);

 private:
  struct Place {
    SafetensorsReader* file;
    std::string name;
  };

  void open_shards(const std::filesystem::path& index);
  std::optional<Place> find(const std::string& name);
  StoredWeights with_stacked_experts(StoredWeights weights);
  std::map<std::string, Place> match(const StoredWeights& weights, const GPTConfig& config);

  const Family& family_;
  std::filesystem::path listing_;  // the one file, or the index
  std::list<SafetensorsReader> files_;
};

// Reads the folder's config.json. As in `transformers`, the tables are not tied after all if the
// weights hold two different ones.
ModelDescription description_in(const std::filesystem::path& folder, const Plugins& plugins);

}  // namespace clearhead
