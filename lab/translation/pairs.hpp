// A translation task's data: its tokenizer, and its pairs of sentences as ids.
#pragma once

#include "lab/data/parallel_text.hpp"
#include "lab/tasks/task.hpp"
#include "lab/tokens/bpe.hpp"

namespace clearhead {

struct TokenPair {
  size_t length() const { return std::max(source.size(), target.size()); }

  TokenIds source, target;  // without their end tokens
  size_t line = 0;          // its place among the sentences that it came from
};

struct TranslationData {
  // Reads the files, and learns a tokenizer from the training pairs unless it is given or saved.
  static TranslationData read(const TaskSettings& settings);
  SmallFiles files() const;
  // The 97.5th percentile of the training sentences' lengths, with their end tokens.
  int64_t long_sentence() const;

  Tokenizer tokenizer = {};
  Languages languages = {};
  // These leave out each pair that has an empty side, or a side that is longer than the context.
  std::vector<TokenPair> training = {}, validation = {};
  std::vector<SentencePair> references = {};  // every validation pair, since BLEU skips none
  Texts notes = {};
};

// Puts pairs of about the same length into one batch, so that little of it is padding. An epoch has
// each pair once, except for a random few that do not fill a batch.
class LengthBatches {
 public:
  explicit LengthBatches(int64_t batch_size) : batch_size_(batch_size) {}
  // The places of a batch's pairs. They depend on nothing but the arguments.
  std::vector<size_t> at(const std::vector<TokenPair>& pairs, uint64_t seed, int64_t step);

 private:
  int64_t batch_size_;
  std::optional<std::pair<uint64_t, int64_t>> planned_;  // the seed and the epoch of `batches_`
  std::vector<std::vector<size_t>> batches_;
};

}  // namespace clearhead
