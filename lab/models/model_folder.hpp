// A Hugging Face model folder, whether one of our runs wrote it or someone else did.
#pragma once

#include "../../nn/variants.hpp"
#include "../tokens/tokenizer.hpp"

namespace clearhead {

// `model` is a model folder, a run folder, or a name such as "openai-community/gpt2" that is in the
// user's Hugging Face cache. Nothing is downloaded; the refusal gives the command that would.
std::filesystem::path find_model(const std::string& model);

// On the CPU, in f32 or bf16.
GPT load_model(const std::string& model, const Variants& variants = with_built_in_variants(),
               DType dtype = DType::f32);

// `model` may also be a tokenizer.json itself.
Tokenizer load_tokenizer(const std::string& model);

// The ids at which the model's texts end. There may be none.
std::vector<int64_t> load_end_tokens(const std::string& model);

}  // namespace clearhead
