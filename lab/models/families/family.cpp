#include "lab/models/families/family.hpp"

#include <fmt/ranges.h>

namespace clearhead {

// NOLINTBEGIN(readability-redundant-declaration): only a unity build has seen some already
Family llama_family(), qwen2_family(), qwen3_family(), gpt2_family(), mistral_family(),
    gpt_neox_family(), gemma_family(), gemma2_family(), gemma3_text_family(), olmo2_family(),
    cohere_family(), deepseek_v3_family();
// NOLINTEND(readability-redundant-declaration)

const std::vector<Family>& families() {
  static const std::vector<Family> all = {llama_family(), qwen2_family(),   qwen3_family(),
                                          gpt2_family(),  mistral_family(), gpt_neox_family(),
                                          gemma_family(), gemma2_family(),  gemma3_text_family(),
                                          olmo2_family(), cohere_family(),  deepseek_v3_family()};
  return all;
}

const Family& family_named(const std::string& type) {
  std::set<std::string> types;
  for (const Family& family : families()) {
    if (family.type == type) return family;
    types.insert(family.type);
  }
  refuse("the model_type {} is not supported; these are: {}", excerpt(type),
         fmt::format("{}", fmt::join(types, ", ")));
}

}  // namespace clearhead
