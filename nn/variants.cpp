#include "nn/variants.hpp"

#include "nn/remedies.hpp"

namespace clearhead {
namespace {

// A variant that one number describes.
Variant simple_variant(const Flag& flag, Stabiliser (*make)(const GPT&, double)) {
  return {{flag}, [name = flag.name, make](const GPT& model, const FlagValues& values) {
            return make(model, values.at(name));
          }};
}

}  // namespace

Variants with_built_in_variants(const Variants& extra) {
  // QK-Clip is first, so that it sees the weights after any other hook has changed the step.
  Variants all = {
      simple_variant({"qk-clip", "shrink a head whose largest logit passes this; 0 for off"},
                     qk_clip),
      simple_variant({"quack", "QuacK's factor on the rates of W_q and W_k; 0 for off"}, quack),
      simple_variant({"z-loss", "add this times (ln Z)^2 of the output softmax to the loss"},
                     [](const GPT& /*model*/, double weight) { return z_loss(weight); })};
  for (const Variant& variant : extra) {
    require(!variant.flags.empty() && variant.make, "a variant needs a flag and a make function");
    all.push_back(variant);
  }
  // Rounding is last, so that nothing comes between it and the product.
  all.push_back(simple_variant({.name = "qk-precision",
                                .help = "round q and k to this just before their product",
                                .choices = {"full", "fp8-e4m3", "fp8-e5m2"}},
                               [](const GPT& /*model*/, double choice) {
                                 return fp8_queries_and_keys(choice == 1 ? Fp8::e4m3 : Fp8::e5m2);
                               }));
  all.back().has_exact_gradient = false;
  return all;
}

Variants add_variants(GPT& model, const Variants& variants, const FlagValues& values) {
  Variants needed;
  for (const Variant& variant : variants) {
    FlagValues own = values;
    for (const Flag& flag : variant.flags) own.emplace(flag.name, flag.fallback);
    if (own.at(variant.name()) == variant.flags[0].fallback) {
      for (const Flag& flag : variant.flags) {
        require(own.at(flag.name) == flag.fallback, "--{} has no effect without --{}", flag.name,
                variant.name());
      }
      continue;
    }
    Stabiliser stabiliser = variant.make(model, own);
    if (stabiliser.changes_forward() || !stabiliser.parameters().empty()) needed.push_back(variant);
    model.add_stabiliser(variant.name(), std::move(stabiliser));
  }
  return needed;
}

}  // namespace clearhead
