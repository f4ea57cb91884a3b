// Files of text and of JSON Lines, as one text with the places where its documents start.
#pragma once

#include "lab/data/data_files.hpp"

namespace clearhead {

// The tokens that go around each document.
struct Frame {
  bool is_empty() const { return opening.empty() && closing.empty(); }

  std::vector<int64_t> opening = {}, closing = {};
  bool closes_last = true;
  bool may_be_spelled_out = true;  // then a document that ends with `closing` does not get it again
};

// The tokenizer's own frame, as `transformers` adds it, and then the end token.
Frame frame_of(const Tokenizer& tokenizer, const CorpusOptions& options);

// Turns a loss in nats per token, over `count` tokens from `first`, into bits per byte of their
// text. Unlike the loss, that can be compared between tokenizers. A frame's tokens stand for no
// text.
double bits_per_byte(double loss, const Corpus& corpus, int64_t first, int64_t count,
                     const Tokenizer& tokenizer, std::optional<int64_t> end_token);

struct Documents {
  std::string text;
  std::vector<size_t> starts;  // in bytes, of each document but the first
  Frame frame;
};

// With an empty frame, a blank line divides the documents of JSON Lines. Reading may stop once the
// text has `enough` bytes.
Documents read_documents(const Files& files, const std::string& encoding,
                         const CorpusOptions& options, const Frame& frame,
                         size_t enough = std::string::npos);

}  // namespace clearhead
