#include "lab/support/output_folder.hpp"

#include <sys/stat.h>

#include <atomic>

#include "lab/support/console.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

constexpr const char* lock_name = ".lock";

// Linux names an open file by its descriptor, and macOS by its inode.
fs::path path_through(std::FILE* handle, const fs::path& name) {
  struct stat status = {};
  if (handle == nullptr || fstat(fileno(handle), &status) != 0) return name;
  for (fs::path path : {fmt::format("/proc/self/fd/{}/.", fileno(handle)),
                        fmt::format("/.vol/{}/{}/.", status.st_dev, status.st_ino)}) {
    if (std::error_code absent; fs::equivalent(path, name, absent)) return path;
  }
  return name;
}

}  // namespace

void require_unused(const fs::path& folder, std::string_view advice) {
  require(!folder.empty(), "--out needs the name of a folder");
  if (!fs::exists(folder)) return;
  require(fs::is_directory(folder), "{} is a file, and --out needs a folder", folder.string());
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    // These are all that a command leaves if it is killed as it starts.
    const std::string name = entry.filename();
    require(name == lock_name || name == "run.json.partial" || name == "sweep.json.partial",
            "{} already exists, and is never overwritten; choose another --out{}", folder.string(),
            advice);
  }
}

void require_replaceable(const fs::path& path, std::string_view flag,
                         const std::function<bool(const fs::path&)>& is_ours) {
  const fs::file_status status = fs::symlink_status(path);
  const bool is_plain = fs::is_regular_file(status) || fs::is_directory(path);
  if (!fs::exists(status) || (is_plain && fs::is_empty(path))) return;
  require(is_ours != nullptr,
          "{} already exists, and is never overwritten; remove it, or choose another {}",
          path.string(), flag);
  try {
    if (is_plain && is_ours(path)) return;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): what cannot be read is not ours
  }
  refuse("{} exists and was not written by this command, so it is not replaced; choose another {}",
         path.string(), flag);
}

bool is_output_folder(const fs::path& folder) {
  const auto has = [&](const char* name) { return fs::exists(folder / name); };
  if (has("run.json") && has("metrics.jsonl")) return true;
  return has(lock_name) && (has("run.json") || has("run.json.partial") || has("sweep.json") ||
                            has("sweep.json.partial") || has("report.html"));
}

OutputFolder::OutputFolder(const fs::path& name, bool locks) : given_(name) {
  std::error_code error;
  fs::create_directories(name, error);
  if (error)
    throw Failure(fmt::format("cannot make the folder {}: {}", name.string(), error.message()));
  handle_.reset(std::fopen(name.c_str(), "r"));
  path_ = path_through(handle_.get(), name);
  if (!locks) return;
  const File::Lock outcome = naming_errors(
      [&] { return lock_.emplace(path_ / lock_name, File::Mode::append).try_lock(); });
  require(outcome != File::Lock::taken, "{} is in use: another process is writing it",
          name.string());
  if (static std::atomic_flag is_said;
      outcome == File::Lock::unsupported && !is_said.test_and_set())
    print_note(
        "{} is not locked, since its file system has no locks: let no other process write it.\n",
        name.string());
}

std::string OutputFolder::name() const {
  std::error_code error;
  if (fs::equivalent(given_, path_, error)) return given_;
  const fs::path moved = fs::canonical(path_, error);
  return error ? given_ : moved;
}

std::string OutputFolder::named(const std::string& message) const {
  return with_all_replaced(message, path_.string(), name());
}

}  // namespace clearhead
