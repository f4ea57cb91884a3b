// Beam search keeps the few likeliest starts of a sentence, and extends them all by a token at a
// time.
#pragma once

#include "lab/tokens/bpe.hpp"
#include "lab/translation/translator.hpp"

namespace clearhead {

struct BeamOptions {
  int64_t beam = 4;  // 1 is greedy decoding
  // A finished sentence of n tokens scores ln p / ((5 + n) / 6)^α, for this α. Every token lowers
  // ln p, so with 0 the search favours short sentences.
  double length_penalty = 0.6;
};

// Gives ln p of the next token, [hypotheses, vocabulary]. Hypothesis i is the last call's
// hypothesis parents[i], followed by tokens[i]. In the first call, the parents are the sentences,
// and the tokens are end tokens.
using NextToken =
    std::function<Tensor(const std::vector<int64_t>& parents, const TokenIds& tokens)>;

// Searches several sentences side by side, each up to its own limit on the number of tokens. The
// results have no end token.
std::vector<TokenIds> beam_search(const NextToken& next, const std::vector<int64_t>& limits,
                                  int64_t end_token, const BeamOptions& options);

// [sentences, length], as a Translator reads them.
Tensor padded_sentences(const std::vector<TokenIds>& sentences, int64_t end_token);

// A translation has at most twice as many tokens as its source, and 50 more.
std::vector<TokenIds> translate(const Translator& model, const std::vector<TokenIds>& sources,
                                const BeamOptions& options);

}  // namespace clearhead
