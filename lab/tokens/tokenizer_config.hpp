// What a folder's other files change in its tokenizer.json, as `AutoTokenizer` of transformers 5
// applies them: added tokens, and the switches of tokenizer_config.json.
#pragma once

#include "lab/tokens/tokenizer.hpp"

namespace clearhead {

// The result's json() has all the changes, so it needs no other file. Runs of format 1 took only
// the tokens that were missing.
Tokenizer tokenizer_in(const std::filesystem::path& folder, bool as_format_1 = false);

}  // namespace clearhead
