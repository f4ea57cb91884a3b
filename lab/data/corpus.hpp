// A text as windows of tokens. The last tenth is held out.
#pragma once

#include "../../tensor/tensor.hpp"
#include "../tokens/tokenizer.hpp"

namespace clearhead {

// Where one document ends and the next begins, in bytes of the text, and the token to put there.
struct Boundaries {
  std::vector<size_t> places;
  int64_t token = 0;
};

// A window is context + 1 tokens: each of the first `context` is an input, and the next its target.
class Corpus {
 public:
  Corpus(std::string text, int64_t context, const Tokenizer& tokenizer = {},
         const Boundaries& boundaries = {});
  // The same text, which is not copied.
  Corpus with_context(int64_t context) const;

  // [batch, context + 1], from random places that depend on nothing but the seed and the step.
  Tensor training_batch(int64_t batch, uint64_t seed, int64_t step) const;

  // The held-out windows follow one another, so that each token is a target once.
  int64_t held_out_count() const { return (size() - split_ - 1) / context_; }
  Tensor held_out_windows(int64_t first, int64_t count) const;

  int64_t size() const { return std::ssize(*packed_) / id_bytes_; }  // in tokens
  int64_t text_bytes() const { return text_bytes_; }
  const std::string& hash() const { return hash_; }  // 64-bit FNV-1a, in hexadecimal

 private:
  void require_enough_text() const;
  Tensor windows_at(const std::vector<int64_t>& starts) const;

  std::string hash_;
  int64_t text_bytes_, id_bytes_;
  std::shared_ptr<const std::string> packed_;  // each id in so many bytes, the lowest first
  int64_t context_, split_;
};

struct CorpusOptions {
  std::optional<int64_t> end_token = {};  // to put between the files
  bool takes_any_bytes = false;           // or else a file that is plainly not text is refused
};

// The files one after another, or the built-in stories if there are none. A folder stands for all
// the files under it that are not hidden, in the order of their paths. The text is held in memory.
Corpus load_corpus(const std::vector<std::string>& paths, const std::string& encoding,
                   int64_t context, const Tokenizer& tokenizer = {},
                   const CorpusOptions& options = {});

}  // namespace clearhead
