// A folder's model.safetensors, or the shards that its index lists, matched to a model.
#pragma once

#include <list>

#include "lab/models/weight_names.hpp"
#include "tensor/safetensors_reader.hpp"

namespace clearhead {

// Converts as it goes, and holds no more than a few rows, or one joined matrix, beside the
// destination.
void read_into(const StoredWeight& destination, SafetensorsReader& file, const std::string& name);

class WeightFiles {
 public:
  // Reads the headers alone. Refuses a weight that is missing, unexpected or of another shape.
  WeightFiles(const std::filesystem::path& folder, const GPT& model);

  void fill(const GPT& model);
  // Under the names that these files use.
  NamedTensors gradients(const GPT& model) const;

 private:
  struct Place {
    SafetensorsReader* file;
    std::string name;
  };

  void open_shards(const std::filesystem::path& index);
  void match(const GPT& model);

  const Family& family_;
  std::filesystem::path listing_;  // the one file, or the index
  std::list<SafetensorsReader> files_;
  std::map<std::string, Place> places_;
  std::optional<Place> tied_copy_;  // an lm_head that must equal the embedding
};

}  // namespace clearhead
