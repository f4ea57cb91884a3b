// A stretch of token ids: a tokenized text in memory, or a file that is mapped.
#pragma once

#include "lab/data/corpus.hpp"

namespace clearhead {

struct Shard {
  int64_t size() const { return std::ssize(packed) / id_bytes; }
  // Refuses an id that is past the vocabulary, by its place.
  void append_ids(int64_t first, int64_t count, std::vector<int64_t>& ids) const;

  std::shared_ptr<const void> owner;
  std::string_view packed;  // each id in so many bytes, the lowest first
  int64_t id_bytes;
  int64_t vocabulary = INT64_MAX;
  std::filesystem::path file = {};
  bool is_mapped = false;
};

// On all threads.
Shard tokenized(std::string text, const Tokenizer& tokenizer, const Boundaries& boundaries);

}  // namespace clearhead
