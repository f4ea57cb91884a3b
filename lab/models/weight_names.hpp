// Our weights under the names, and in the layouts, that Hugging Face folders give them.
#pragma once

#include "lab/models/families/family.hpp"
#include "nn/gpt.hpp"

namespace clearhead {

// Views, so writing to one writes to the model.
NamedTensors stored_weights(const GPT& model, const Family& family);
NamedTensors stored_gradients(const GPT& model, const Family& family);

std::string stored_embedding_name(const Family& family);

// Masks and RoPE's frequencies, which some files hold though they are no weights.
bool is_stored_constant(std::string_view name);

}  // namespace clearhead
