// A stretch of token ids: a tokenized text in memory, or a file that is mapped.
#pragma once

#include "lab/data/documents.hpp"

namespace clearhead {

struct Shard {
  int64_t size() const { return std::ssize(packed) / id_bytes; }
  // Refuses an id that is not in the vocabulary, and gives its place.
  void append_ids(int64_t first, int64_t count, std::vector<int64_t>& ids) const;
  // Takes a mapped file's pages around these ids out of this process's memory.
  void release(int64_t first, int64_t count) const;

  std::shared_ptr<const void> owner;
  std::string_view packed;
  int64_t id_bytes;
  bool is_signed = false, is_big_endian = false;
  int64_t vocabulary = INT64_MAX;
  std::filesystem::path file = {};
  bool is_mapped = false;
};

// Tokenizes and frames each document, on all threads.
Shard tokenized(Documents documents, const Tokenizer& tokenizer);

}  // namespace clearhead
