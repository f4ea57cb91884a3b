// Files of token ids: bare integers as nanoGPT writes them, llm.c's shards, and NumPy's arrays.
// docs/data.md gives the layouts.
#pragma once

#include "lab/data/shard.hpp"
#include "lab/support/hash.hpp"

namespace clearhead {

// The file is mapped, unless it is compressed or is a pipe.
Shard open_token_file(const std::filesystem::path& path, int64_t vocabulary,
                      const CorpusOptions& options);

// Reads the whole shard once, so that any change alters the hash, and so that an id which is not in
// the vocabulary is refused before training starts.
void check_and_hash(const Shard& shard, Hash& hash);
// What runs of format 1 recorded: all of a small shard, and 64 blocks of a large one.
void hash_sample(const Shard& shard, Hash& hash);

// In llm.c's layout.
void write_token_file(const std::filesystem::path& path, const Shard& ids);

}  // namespace clearhead
