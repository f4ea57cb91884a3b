// A plugin is a stabiliser, or a change of config, with flags, which is all that the command needs
// to train, check, save and load it. examples/my_stabiliser.cpp adds one from outside the library.
#pragma once

#include <limits>

#include "gpt.hpp"

namespace clearhead {

struct Flag {
  std::string name;  // without the dashes
  std::string help;
  double example = 1;  // the value that gradcheck tries
  double fallback = 0;
  double least = 0;
  double most = std::numeric_limits<double>::max();
  std::vector<std::string> choices = {};  // if any, the flag takes one, and its value is the index
  bool is_switch = false;                 // it takes no value, and is 1 when it is given
};

using FlagValues = std::map<std::string, double>;

struct Plugin {
  const std::string& name() const { return flags.at(0).name; }

  // The first one names the plugin, and switches it on when it differs from its fallback.
  std::vector<Flag> flags;
  std::function<Stabiliser(const GPT& model, const FlagValues& flags)> make = {};
  bool has_exact_gradient = true;  // or else finite differences cannot check it
  // Changes the config before the model is built; `make` may then be empty. A resumed run hands it
  // its own result, so it must set a field and not scale it.
  std::function<void(GPTConfig& config, const FlagValues& flags)> configure = {};
  // Takes the place of `make` for a stabiliser that needs only attention, which then also works in
  // any task's model.
  std::function<Stabiliser(const Stack& stack, const FlagValues& flags)> make_for_stack = {};
};

using Plugins = std::vector<Plugin>;

// The built-in plugins, and `extra` among them.
Plugins with_built_in_plugins(const Plugins& extra = {});

// The config, as the plugins that are switched on change it.
GPTConfig configured(GPTConfig config, const Plugins& plugins, const FlagValues& values);

// Gives a GPT, or another stack, the stabiliser of each plugin that is switched on. A missing value
// counts as its fallback. Returns the plugins that the model cannot be loaded without.
Plugins add_plugins(Stack& stack, const Plugins& plugins, const FlagValues& values);

}  // namespace clearhead
