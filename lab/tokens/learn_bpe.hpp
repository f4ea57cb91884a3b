// Learning a byte-level BPE (Sennrich et al., arXiv 1508.07909). It starts with a token for each
// byte, and then again and again joins the commonest pair of neighbours into a new token.
#pragma once

#include "lab/tokens/tokenizer.hpp"

namespace clearhead {

// The ids are the 256 bytes, the merges in their order, and then the special tokens. There are
// `size` in all, unless every word of the UTF-8 text has become one token before that. Words are
// cut as GPT-2 cuts them.
Tokenizer learn_bpe(std::string_view text, std::int64_t size,
                    const std::vector<std::string>& special_tokens = {});

}  // namespace clearhead
