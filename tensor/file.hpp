// Files, with errors that name the path and the cause.
#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "tensor/dtype.hpp"

namespace clearhead {

class File {
 public:
  enum class Mode : std::uint8_t { read, write, append };
  File(std::filesystem::path path, Mode mode);

  // Returns fewer bytes than were asked for only at the end of the file.
  int64_t read(void* destination, int64_t bytes);
  void seek(int64_t offset);
  // Unbuffered, so a process that is killed has written each earlier call whole.
  void write(std::string_view bytes);
  // Waits until what was written is on the disk.
  void sync();
  // The lock ends with the File, or the process. Some file systems have none.
  enum class Lock : std::uint8_t { ours, taken, unsupported };
  Lock try_lock();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  Mode mode_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream_;
};

std::string read_file(const std::filesystem::path& path, int64_t most_bytes);

// Renames, and waits until the new name is on the disk.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

// Writes beside `path` and then renames, so that a reader finds the old file or the whole new one.
void replace_file(const std::filesystem::path& path, const std::function<void(File&)>& write);
void replace_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace clearhead
