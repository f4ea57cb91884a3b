#include "nn/plugin.hpp"

#include "nn/remedies/built_in.hpp"

namespace clearhead {
namespace {

// With the fallback for each of its flags that is missing. Empty if the plugin is switched off.
std::optional<FlagValues> values_for(const Plugin& plugin, FlagValues values) {
  for (const Flag& flag : plugin.flags) values.emplace(flag.name, flag.fallback);
  if (values.at(plugin.name()) != plugin.flags[0].fallback) return values;
  for (const Flag& flag : plugin.flags) {
    require(values.at(flag.name) == flag.fallback, "--{} has no effect without --{}", flag.name,
            plugin.name());
  }
  return std::nullopt;
}

}  // namespace

Plugins with_built_in_plugins(const Plugins& extra) {
  // QK-Clip is first, so that it sees the weights after any other hook has changed the step.
  Plugins all = {built_in::qk_clip(), built_in::quack(), built_in::z_loss()};
  for (const Plugin& plugin : extra) {
    require(!plugin.flags.empty() && (plugin.make || plugin.configure),
            "a plugin needs a flag, and a make or a configure function");
    all.push_back(plugin);
  }
  all.push_back(
      built_in::qk_precision());  // last, so that nothing comes between it and the product
  return all;
}

GPTConfig configured(GPTConfig config, const Plugins& plugins, const FlagValues& values) {
  for (const Plugin& plugin : plugins) {
    const std::optional<FlagValues> own =
        plugin.configure ? values_for(plugin, values) : std::nullopt;
    if (own) plugin.configure(config, *own);
  }
  return config;
}

Plugins add_plugins(GPT& model, const Plugins& plugins, const FlagValues& values) {
  Plugins needed;
  for (const Plugin& plugin : plugins) {
    const std::optional<FlagValues> own = values_for(plugin, values);
    if (!own || !plugin.make) continue;
    Stabiliser stabiliser = plugin.make(model, *own);
    if (stabiliser.is_part_of_model()) needed.push_back(plugin);
    model.add_stabiliser(plugin.name(), std::move(stabiliser));
  }
  return needed;
}

}  // namespace clearhead
