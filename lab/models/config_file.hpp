// config.json: our GPT in the terms of Hugging Face `transformers`, and the other way.
#pragma once

#include "lab/models/families/family.hpp"
#include "nn/plugin.hpp"

namespace clearhead {

// What a model needs besides its weights.
struct ModelDescription {
  GPTConfig config;
  Plugins plugins;  // those that are switched on
  FlagValues flags;
};

// The model_type is that of a family which has the same forward pass, and otherwise `clearhead`, so
// that `transformers` never loads the model as something that it is not. `inherited` is the file
// that the model started from, or null. Its type is kept if it can be, and so are its entries that
// are none of our business, such as the end token.
Json describe_model(ModelDescription model, const Json& inherited);
// Refuses, by name, a setting or a plugin that would change the arithmetic and is not among ours.
ModelDescription read_description(const Json& config, const Plugins& available);

// Whether the same weights would give the same logits.
bool same_forward_pass(ModelDescription a, ModelDescription b);

// Whose names the folder's weights have. For the type `clearhead`, that is the nearest family.
const Family& family_of(const Json& config);
const Family& family_in(const std::filesystem::path& folder);

}  // namespace clearhead
