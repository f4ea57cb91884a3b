// A variant is a stabiliser, or a change of config, with flags, which is all that the command needs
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
};

using FlagValues = std::map<std::string, double>;

struct Variant {
  const std::string& name() const { return flags.at(0).name; }

  // The first one names the variant, and switches it on when it differs from its fallback.
  std::vector<Flag> flags;
  std::function<Stabiliser(const GPT& model, const FlagValues& flags)> make;
  bool has_exact_gradient = true;  // or else finite differences cannot check it
  // Changes the config before the model is built; `make` may then be empty. A resumed run hands it
  // its own result, so it must set a field and not scale it.
  std::function<void(GPTConfig& config, const FlagValues& flags)> configure = {};
};

using Variants = std::vector<Variant>;

// The built-in variants, and `extra` among them.
Variants with_built_in_variants(const Variants& extra = {});

// The config, as the variants that are switched on change it.
GPTConfig configured(GPTConfig config, const Variants& variants, const FlagValues& values);

// Gives the model the stabiliser of each variant that is switched on. A missing value counts as its
// fallback. Returns the variants that the model cannot be loaded without.
Variants add_variants(GPT& model, const Variants& variants, const FlagValues& values);

}  // namespace clearhead
