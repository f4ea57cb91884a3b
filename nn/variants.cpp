#include "nn/variants.hpp"

#include "nn/remedies/built_in.hpp"

namespace clearhead {
namespace {

// With the fallback for each of its flags that is missing. Empty if the variant is switched off.
std::optional<FlagValues> values_for(const Variant& variant, FlagValues values) {
  for (const Flag& flag : variant.flags) values.emplace(flag.name, flag.fallback);
  if (values.at(variant.name()) != variant.flags[0].fallback) return values;
  for (const Flag& flag : variant.flags) {
    require(values.at(flag.name) == flag.fallback, "--{} has no effect without --{}", flag.name,
            variant.name());
  }
  return std::nullopt;
}

}  // namespace

Variants with_built_in_variants(const Variants& extra) {
  // QK-Clip is first, so that it sees the weights after any other hook has changed the step.
  Variants all = {built_in::qk_clip(), built_in::quack(), built_in::z_loss()};
  for (const Variant& variant : extra) {
    require(!variant.flags.empty() && (variant.make || variant.configure),
            "a variant needs a flag, and a make or a configure function");
    all.push_back(variant);
  }
  all.push_back(
      built_in::qk_precision());  // last, so that nothing comes between it and the product
  return all;
}

GPTConfig configured(GPTConfig config, const Variants& variants, const FlagValues& values) {
  for (const Variant& variant : variants) {
    const std::optional<FlagValues> own =
        variant.configure ? values_for(variant, values) : std::nullopt;
    if (own) variant.configure(config, *own);
  }
  return config;
}

Variants add_variants(GPT& model, const Variants& variants, const FlagValues& values) {
  Variants needed;
  for (const Variant& variant : variants) {
    const std::optional<FlagValues> own = values_for(variant, values);
    if (!own || !variant.make) continue;
    Stabiliser stabiliser = variant.make(model, *own);
    if (stabiliser.is_part_of_model()) needed.push_back(variant);
    model.add_stabiliser(variant.name(), std::move(stabiliser));
  }
  return needed;
}

}  // namespace clearhead
