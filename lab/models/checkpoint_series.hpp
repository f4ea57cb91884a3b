// Several models that may be one model at different steps of its training.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace clearhead {

struct NamedModel {
  std::string name;
  std::filesystem::path folder;
  std::optional<int64_t> step;  // from a name such as checkpoint-500 or NAME@step500
};

// The folder's checkpoint-N folders, by N. None if it has none, or is no folder.
std::vector<NamedModel> checkpoints_in(const std::filesystem::path& folder);

// Each name is a MODEL or a folder of checkpoints. If all have steps, they are put in that order.
// Any that is missing is refused before the first is read.
std::vector<NamedModel> find_models(const std::vector<std::string>& names);

}  // namespace clearhead
