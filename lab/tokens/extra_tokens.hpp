// Tokens that a folder's other files add to its tokenizer.json, as `AutoTokenizer` adds them.
#pragma once

#include "lab/tokens/tokenizer.hpp"

namespace clearhead {

// The result's json() has them all, so it needs no other file.
Tokenizer with_extra_tokens(const Tokenizer& tokenizer, const std::filesystem::path& folder);

}  // namespace clearhead
