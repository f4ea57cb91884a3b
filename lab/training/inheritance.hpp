// Taking from another model what fits by name and shape.
#pragma once

#include "nn/plugin.hpp"

namespace clearhead {

struct Inheritance {
  int64_t steps_done = 0;
  std::vector<std::string> fresh, dropped;  // weights that only the heir has, or only the other
};

// Gives a new model the weights in `folder`, unless that is empty, and its plugins. A plugin may
// remember the weights that it is made with, as QuacK does, so those come first.
struct Started {
  Plugins needed;  // as add_plugins gives them
  Inheritance inherited;
};
Started start_model(GPT& model, const std::filesystem::path& folder, const Plugins& plugins,
                    const FlagValues& flags);

}  // namespace clearhead
