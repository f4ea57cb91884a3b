// A text as sequences of tokens. The last tenth is held out for validation, unless other files are.
#pragma once

#include "../../tensor/tensor.hpp"
#include "../support/data_format.hpp"
#include "../tokens/tokenizer.hpp"

namespace clearhead {

struct CorpusOptions {
  std::optional<int64_t> end_token = {};  // follows each document
  bool joins_files = false;               // then files of plain text make one document together
  DataFormat format = DataFormat::automatic;
  std::string text_field = "text";
  std::vector<std::string> held_out = {};  // files to validate on, in place of the last tenth
  int64_t vocabulary = 0;                  // for token files: the tokenizer's, unless that is bytes
  bool copying_stories = false;            // which stories to generate if there are no files
  TokenType token_type = TokenType::automatic;
  // Reads the files as runs of format 1 did, which must get the same batches when they resume.
  bool as_format_1 = false;
};

struct Documents;
struct Shard;

// A window is context + 1 tokens: each of the first `context` is an input, and the next its target.
class Corpus {
 public:
  Corpus(std::string text, int64_t context, const Tokenizer& tokenizer = {});
  // The same text, which is not copied.
  Corpus with_context(int64_t context) const;

  // [batch, context + 1], from random places that depend on nothing but the seed and the step.
  Tensor training_batch(int64_t batch, uint64_t seed, int64_t step) const;

  // The held-out windows follow one another, so that each token is a target once.
  int64_t held_out_count() const { return (size() - split_ - 1) / context_; }
  Tensor held_out_windows(int64_t first, int64_t count) const;

  int64_t size() const { return ends_.back(); }  // in tokens
  int64_t training_size() const { return split_; }
  int64_t longest_context() const { return std::min(split_, size() - split_) - 1; }
  std::vector<int64_t> ids(int64_t first, int64_t count) const;
  int64_t text_bytes() const { return text_bytes_; }
  const std::string& hash() const { return hash_; }  // 64-bit FNV-1a, in hexadecimal

 private:
  friend Corpus load_corpus(const std::vector<std::string>& paths, const std::string& encoding,
                            int64_t context, const Tokenizer& tokenizer,
                            const CorpusOptions& options);
  friend Corpus load_text_to_score(const std::vector<std::string>& paths,
                                   const std::string& encoding, const Tokenizer& tokenizer,
                                   const CorpusOptions& options, size_t enough);

  explicit Corpus(int64_t context) : context_(context) {}
  void add(Shard shard);
  void add_text(Documents documents, const Tokenizer& tokenizer);
  void add_files(const std::vector<std::filesystem::path>& files, const std::string& encoding,
                 const Tokenizer& tokenizer, const CorpusOptions& options,
                 std::optional<size_t> enough_to_score = {});
  void add_hash(const std::string& part);
  void require_enough_text() const;
  Tensor windows_at(const std::vector<int64_t>& starts) const;

  std::string hash_;
  std::vector<std::shared_ptr<const Shard>> shards_;
  std::vector<int64_t> ends_ = {0};  // shard i runs from ends_[i] to ends_[i + 1]
  int64_t text_bytes_ = 0, context_, split_ = 0;
  bool has_own_held_out_ = false;
};

// Reads the files one after another, or generates the built-in stories if there are none. Text is
// held in memory, and token files are mapped. docs/data.md describes the formats.
Corpus load_corpus(const std::vector<std::string>& paths, const std::string& encoding,
                   int64_t context, const Tokenizer& tokenizer = {},
                   const CorpusOptions& options = {});

// Reads files in the same way, to score a model on them. Everything is held out, and a plain text
// at the end gets no end token. It may stop once it has `enough` bytes of text.
Corpus load_text_to_score(const std::vector<std::string>& paths, const std::string& encoding,
                          const Tokenizer& tokenizer, const CorpusOptions& options,
                          size_t enough = std::string::npos);

}  // namespace clearhead
