// BLEU (Papineni et al., 2002) is the geometric mean of the shares of a translation's 1-, 2-, 3-
// and 4-grams that its reference also has, with a penalty for being shorter than the reference.
#pragma once

#include <string>
#include <vector>

namespace clearhead {

// From 0 to 100, over a whole corpus. It follows sacrebleu's defaults: case matters, words are cut
// by the rules "13a", and smoothing is exponential.
double corpus_bleu(const std::vector<std::string>& translations,
                   const std::vector<std::string>& references);

}  // namespace clearhead
