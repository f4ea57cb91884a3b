#include "lab/training/inheritance.hpp"

#include "lab/models/config_file.hpp"
#include "lab/models/model_folder.hpp"
#include "lab/models/weight_names.hpp"

namespace clearhead {

Started start_model(GPT& model, const std::filesystem::path& folder, const Plugins& plugins,
                    const FlagValues& flags) {
  if (folder.empty()) return {add_plugins(model, plugins, flags), {}};
  const Family& family = family_in(folder);
  StoredWeights theirs = stored_weights(load_model(folder, plugins), family);
  std::set<std::string> filled;
  const auto take_what_fits = [&] {
    for (const auto& [name, weight] : stored_weights(model, family)) {
      if (!theirs.contains(name) || theirs[name].shape() != weight.shape()) continue;
      weight.fill(theirs.extract(name).mapped().joined());
      filled.insert(name);
    }
  };
  take_what_fits();
  Started started = {add_plugins(model, plugins, flags), {}};
  take_what_fits();
  for (const auto& [name, weight] : stored_weights(model, family)) {
    if (!filled.contains(name)) started.inherited.fresh.push_back(name);
  }
  for (const auto& [name, unused] : theirs) started.inherited.dropped.push_back(name);
  return started;
}

}  // namespace clearhead
