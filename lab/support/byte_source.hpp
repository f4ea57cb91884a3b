// A file's bytes, a chunk at a time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

namespace clearhead {

// Gives fewer bytes than were asked for only at the end.
using ByteSource = std::function<std::int64_t(char* destination, std::int64_t bytes)>;

ByteSource bytes_of_file(const std::filesystem::path& path);
// libarchive undoes any gzip, zstd, xz or bzip2.
ByteSource unpacked_bytes(const std::filesystem::path& path);

// The same path without such an ending, or else with its ending in small letters.
std::filesystem::path unpacked_name(std::filesystem::path path);

}  // namespace clearhead
