// A text as windows of tokens. The last tenth is held out, unless other files are.
#pragma once

#include "../../tensor/tensor.hpp"
#include "../support/data_format.hpp"
#include "../tokens/tokenizer.hpp"

namespace clearhead {

// Where one document ends and the next begins, in bytes of the text, and the token to put there.
struct Boundaries {
  std::vector<size_t> places;
  int64_t token = 0;
};

struct CorpusOptions {
  std::optional<int64_t> end_token = {};  // to put between documents
  bool joins_files = false;               // then only JSON Lines have documents
  DataFormat format = DataFormat::automatic;
  std::string text_field = "text";
  std::vector<std::string> held_out = {};  // files, in place of the last tenth
  int64_t vocabulary = 0;                  // for token files: the tokenizer's, unless that is bytes
  bool copying_stories = false;            // which to make if there are no files
};

struct Shard;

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

  int64_t size() const { return ends_.back(); }  // in tokens
  int64_t text_bytes() const { return text_bytes_; }
  const std::string& hash() const { return hash_; }  // 64-bit FNV-1a, in hexadecimal

 private:
  friend Corpus load_corpus(const std::vector<std::string>& paths, const std::string& encoding,
                            int64_t context, const Tokenizer& tokenizer,
                            const CorpusOptions& options);

  explicit Corpus(int64_t context) : context_(context) {}
  void add(Shard shard);
  void add_text(std::string text, const Tokenizer& tokenizer, const Boundaries& boundaries);
  void add_files(const std::vector<std::string>& paths, const std::string& encoding,
                 const Tokenizer& tokenizer, const CorpusOptions& options);
  void add_hash(const std::string& part);
  void require_enough_text() const;
  Tensor windows_at(const std::vector<int64_t>& starts) const;

  std::string hash_;
  std::vector<std::shared_ptr<const Shard>> shards_;
  std::vector<int64_t> ends_ = {0};  // shard i runs from ends_[i] to ends_[i + 1]
  int64_t text_bytes_ = 0, context_, split_ = 0;
  bool has_own_held_out_ = false;
};

// The files one after another, or the built-in stories if there are none. A folder stands for all
// the files under it that are not hidden, in the order of their paths. Text is held in memory,
// and token files are mapped. docs/data.md has the forms.
Corpus load_corpus(const std::vector<std::string>& paths, const std::string& encoding,
                   int64_t context, const Tokenizer& tokenizer = {},
                   const CorpusOptions& options = {});

}  // namespace clearhead
