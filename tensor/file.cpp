#include "tensor/file.hpp"

#include <fcntl.h>
#include <unistd.h>
#ifdef _WIN32
#include <io.h>
#else
#include <sys/file.h>
#endif

#include <array>
#include <cerrno>
#include <optional>

#include "tensor/error.hpp"

namespace clearhead {
namespace {

// As NFS and FUSE answer for what they do not do.
bool is_unsupported(int error) {
  return error == EINVAL || error == ENOSYS || error == ENOTSUP || error == ENOLCK;
}

std::FILE* open_stream(const std::filesystem::path& path, File::Mode mode) {
#ifdef _WIN32
  return _wfopen(path.c_str(), std::array{L"rb", L"wb", L"ab"}[static_cast<size_t>(mode)]);
#else
  return std::fopen(path.c_str(), std::array{"rb", "wb", "ab"}[static_cast<size_t>(mode)]);
#endif
}

#ifdef _WIN32
int fsync(int descriptor) { return _commit(descriptor); }
#endif

}  // namespace

File::File(std::filesystem::path path, Mode mode)
    : path_(std::move(path)), mode_(mode), stream_(open_stream(path_, mode), std::fclose) {
  if (!stream_) fail();
  if (mode != Mode::read) std::setvbuf(stream_.get(), nullptr, _IONBF, 0);
}

void File::fail() const {
  const std::string cause = std::generic_category().message(errno);
  if (mode_ == Mode::read) refuse("cannot read {}: {}", path_.string(), cause);
  throw Failure(fmt::format("cannot write {}: {}", path_.string(), cause));
}

int64_t File::read(void* destination, int64_t bytes) {
  const size_t count = std::fread(destination, 1, bytes, stream_.get());
  if (std::ferror(stream_.get()) != 0) fail();
  return static_cast<int64_t>(count);
}

void File::seek(int64_t offset) {
  if (fseeko(stream_.get(), offset, SEEK_SET) != 0) fail();
}

void File::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream_.get()) != bytes.size()) fail();
}

void File::sync() {
  if (fsync(fileno(stream_.get())) != 0 && !is_unsupported(errno)) fail();
}

File::Lock File::try_lock() {
#ifndef _WIN32  // only the lab takes locks, and it does not build there
  if (flock(fileno(stream_.get()), LOCK_EX | LOCK_NB) == 0) return Lock::ours;
  if (errno == EWOULDBLOCK) return Lock::taken;
  if (!is_unsupported(errno) && errno != EPERM && errno != EACCES && errno != EBADF) fail();
#endif
  return Lock::unsupported;
}

// The rename has happened either way, so a folder that cannot be opened or synced is no failure.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to) {
  std::filesystem::rename(from, to);
  const int folder = open(std::filesystem::absolute(to).parent_path().string().c_str(), O_RDONLY);
  if (folder == -1) return;
  fsync(folder);
  close(folder);
}

std::string read_file(const std::filesystem::path& path, int64_t most_bytes) {
  const auto require_within_limit = [&](uint64_t bytes) {
    require(bytes <= static_cast<uint64_t>(most_bytes), "{} is over the limit of {} bytes",
            path.string(), most_bytes);
  };
  File file(path, File::Mode::read);
  std::string contents;
  if (std::filesystem::is_regular_file(path)) {  // a pipe has no size to go by
    require_within_limit(std::filesystem::file_size(path));
    contents.reserve(std::filesystem::file_size(path));
  }
  std::array<char, 1 << 16> chunk{};
  while (const int64_t count = file.read(chunk.data(), chunk.size())) {
    contents.append(chunk.data(), count);
    require_within_limit(contents.size());
  }
  return contents;
}

void replace_file(const std::filesystem::path& path, const std::function<void(File&)>& write) {
  const std::filesystem::path draft = std::filesystem::path(path) += ".partial";
  std::optional<File> file(std::in_place, draft, File::Mode::write);
  try {
    write(*file);
    file->sync();
    file.reset();  // Windows can neither rename nor remove a file that is open
    rename_durably(draft, path);
  } catch (...) {
    file.reset();
    std::filesystem::remove(draft);
    throw;
  }
}

void replace_file(const std::filesystem::path& path, std::string_view contents) {
  replace_file(path, [&](File& file) { file.write(contents); });
}

}  // namespace clearhead
