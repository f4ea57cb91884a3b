// Files of token ids, all little-endian. nanoGPT's are bare uint16. llm.c's start with 256 int32: a
// magic number, a version and the count of tokens; then come uint16, or for Llama 3 uint32.
#pragma once

#include "lab/data/shard.hpp"
#include "lab/support/hash.hpp"

namespace clearhead {

// Mapped, unless it is compressed or a pipe. Its length and a sample of its ids go into the hash,
// and are checked against the vocabulary.
Shard open_token_file(const std::filesystem::path& path, int64_t vocabulary, Hash& hash);

// It replaces only another token file of this layout.
void require_replaceable_tokens(const std::filesystem::path& path);
void write_token_file(const std::filesystem::path& path, const Shard& ids);

}  // namespace clearhead
