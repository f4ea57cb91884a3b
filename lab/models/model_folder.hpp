// A Hugging Face model folder, whether one of our runs wrote it or someone else did.
#pragma once

#include "../../nn/plugin.hpp"
#include "../tokens/tokenizer.hpp"

namespace clearhead {

// `model` is a model folder, a run folder, or a name such as "openai-community/gpt2" that is in the
// user's Hugging Face cache. Nothing is downloaded; the refusal gives the command that would.
std::filesystem::path find_model(const std::string& model);

// On the CPU, in f32 or bf16.
GPT load_model(const std::string& model, const Plugins& plugins = with_built_in_plugins(),
               DType dtype = DType::f32);

struct SaveOptions {
  // By default, that of `origin`; or else bytes, if the vocabulary is 256; or else none.
  std::optional<Tokenizer> tokenizer = {};
  // The MODEL that it was loaded from, whose type, special tokens and chat template it keeps.
  std::string origin = {};
  // As add_plugins was given them, if a stabiliser is part of the model.
  Plugins plugins = with_built_in_plugins();
  FlagValues flags = {};
};

// Writes a folder that load_model reads, and that `transformers` reads too if one of its types has
// this forward pass. The folder must be new or empty, or be one that this function wrote.
void save_model(const GPT& model, const std::filesystem::path& folder,
                const SaveOptions& options = {});

// `model` may also be a tokenizer.json itself.
Tokenizer load_tokenizer(const std::string& model);

// The ids at which the model's texts end. There may be none.
std::vector<int64_t> load_end_tokens(const std::string& model);

}  // namespace clearhead
