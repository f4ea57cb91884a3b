#include "nn/plugin.hpp"

#include <algorithm>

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
    require(!plugin.flags.empty() && (plugin.make || plugin.make_for_stack || plugin.configure),
            "a plugin needs a flag, and a make or a configure function");
    all.push_back(plugin);
  }
  // A user's flag may be older than ours of that name, and then the name stays theirs.
  for (const Plugin& newer :
       {built_in::mup(), built_in::qk_scale(), built_in::gate(), built_in::sink(),
        built_in::sigma_reparam(), built_in::scalable_softmax(), built_in::value_norm()}) {
    const auto has_name = [&](const Plugin& plugin) {
      return std::any_of(plugin.flags.begin(), plugin.flags.end(),
                         [&](const Flag& flag) { return flag.name == newer.name(); });
    };
    if (std::none_of(extra.begin(), extra.end(), has_name))
      all.insert(all.end() - std::ssize(extra), newer);
  }
  // Last, so that nothing comes between it and the product.
  all.push_back(built_in::qk_precision());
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

Plugins add_plugins(Stack& stack, const Plugins& plugins, const FlagValues& values) {
  const auto* gpt = dynamic_cast<const GPT*>(&stack);
  Plugins needed;
  for (const Plugin& plugin : plugins) {
    const std::optional<FlagValues> own = values_for(plugin, values);
    if (!own || !(plugin.make || plugin.make_for_stack)) continue;
    require(plugin.make_for_stack || gpt != nullptr,
            "--{} needs a GPT, and this task has another model", plugin.name());
    Stabiliser stabiliser =
        plugin.make_for_stack ? plugin.make_for_stack(stack, *own) : plugin.make(*gpt, *own);
    if (stabiliser.is_part_of_model()) needed.push_back(plugin);
    stack.add_stabiliser(plugin.name(), std::move(stabiliser));
  }
  return needed;
}

}  // namespace clearhead
