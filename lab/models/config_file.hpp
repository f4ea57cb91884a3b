// config.json: our GPT in the terms of Hugging Face `transformers`, and the other way.
#pragma once

#include "lab/records/setting.hpp"

namespace clearhead {

// What a model needs besides its weights.
struct ModelDescription {
  GPTConfig config;
  Variants variants;  // those that are switched on
  FlagValues flags;
};

// The model_type is gpt2, llama, qwen2 or qwen3 where one of those has the same forward pass, and
// otherwise `clearhead`, so that `transformers` never loads the model as something that it is not.
// Entries of `inherited` that are none of our business, such as the end token, are kept.
nlohmann::json describe_model(ModelDescription model, const nlohmann::json& inherited);
// Refuses, by name, a setting or a variant that would change the arithmetic and is not among ours.
ModelDescription read_description(const nlohmann::json& config, const Variants& available);

}  // namespace clearhead
