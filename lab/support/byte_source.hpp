// A file's bytes, a chunk at a time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

namespace clearhead {

struct ByteSource {
  // Returns the number of bytes read, which is less than `bytes` only at the end of the file.
  std::function<std::int64_t(char* destination, std::int64_t bytes)> read;
  bool is_compressed = false;
};

ByteSource bytes_of_file(const std::filesystem::path& path);
// Undoes gzip, zstd, xz or bzip2. A stream's checksum is verified when its end is read.
ByteSource unpacked_bytes(const std::filesystem::path& path);

bool has_compressed_name(const std::filesystem::path& path);
// The path without an ending such as .gz, or else with its ending in lower case.
std::filesystem::path unpacked_name(std::filesystem::path path);

}  // namespace clearhead
