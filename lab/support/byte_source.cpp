#include "lab/support/byte_source.hpp"

#include <archive.h>
#include <vector>

#include "tensor/error.hpp"
#include "tensor/file.hpp"

namespace clearhead {
namespace {

struct Unpacker {
  explicit Unpacker(const std::filesystem::path& name) : path(name), file(name, File::Mode::read) {
    for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_zstd,
                               archive_read_support_filter_xz, archive_read_support_filter_bzip2,
                               archive_read_support_format_raw, archive_read_support_format_empty})
      support(reader.get());
    archive_entry* entry = nullptr;
    check(archive_read_open(reader.get(), this, nullptr, give_chunk, nullptr));
    is_empty = check(archive_read_next_header(reader.get(), &entry)) == ARCHIVE_EOF;
  }

  // No exception may pass through a C library.
  static la_ssize_t give_chunk(archive* /*reader*/, void* unpacker, const void** bytes) noexcept {
    Unpacker& self = *static_cast<Unpacker*>(unpacker);
    try {
      *bytes = self.chunk.data();
      return self.file.read(self.chunk.data(), std::ssize(self.chunk));
    } catch (...) {
      self.failure = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  int64_t check(int64_t result) const {
    if (failure) std::rethrow_exception(failure);
    if (result >= 0) return result;
    const char* cause = archive_error_string(reader.get());
    refuse("{} cannot be unpacked, so it is damaged or cut short: {}", path.string(),
           cause != nullptr ? cause : "it ends too soon");
  }

  int64_t read(char* destination, int64_t bytes) const {
    int64_t done = 0;
    for (int64_t count = 1; !is_empty && count > 0 && done < bytes; done += count)
      count = check(archive_read_data(reader.get(), destination + done, bytes - done));
    return done;
  }

  std::filesystem::path path;
  File file;
  std::vector<char> chunk = std::vector<char>(1 << 16);
  std::exception_ptr failure;
  std::unique_ptr<archive, int (*)(archive*)> reader = {archive_read_new(), archive_read_free};
  bool is_empty = false;
};

}  // namespace

ByteSource bytes_of_file(const std::filesystem::path& path) {
  return [file = std::make_shared<File>(path, File::Mode::read)](char* destination, int64_t bytes) {
    return file->read(destination, bytes);
  };
}

ByteSource unpacked_bytes(const std::filesystem::path& path) {
  return [unpacker = std::make_shared<Unpacker>(path)](char* destination, int64_t bytes) {
    return unpacker->read(destination, bytes);
  };
}

std::filesystem::path unpacked_name(std::filesystem::path path) {
  std::string ending = path.extension();
  for (char& letter : ending)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const char* packed : {".gz", ".zst", ".zstd", ".xz", ".bz2"}) {
    if (ending == packed) return path.replace_extension();
  }
  return path.replace_extension(ending);
}

}  // namespace clearhead
