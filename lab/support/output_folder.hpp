// A directory that one process writes. It is held open, so the files still go into it if it is
// renamed, and never into another directory that takes its name.
#pragma once

#include <optional>

#include "tensor/error.hpp"
#include "tensor/file.hpp"

namespace clearhead {

// Refuses a directory that holds anything. `advice` ends the message.
void require_unused(const std::filesystem::path& folder, std::string_view advice = "");
// Refuses a path that holds anything, unless `is_ours` finds that the same command wrote it and can
// write it again. `flag` is the one that named the path.
void require_replaceable(const std::filesystem::path& path, std::string_view flag,
                         const std::function<bool(const std::filesystem::path&)>& is_ours = {});
// Whether a run, a sweep or another subcommand writes this directory.
bool is_output_folder(const std::filesystem::path& folder);

class OutputFolder {
 public:
  // Makes the directory if need be. Unless another rank holds the lock for this process, it keeps
  // other writers out while this object lives.
  explicit OutputFolder(const std::filesystem::path& name, bool locks = true);

  // A path that leads to this directory whatever its name is now.
  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& file) const { return path_ / file; }
  // The name that was given, or the new one if the directory has been moved.
  std::string name() const;
  // The message, with name() in place of path().
  std::string named(const std::string& message) const;

  // Calls `work`, and passes the message of any error through named().
  template <class Work>
  auto naming_errors(const Work& work) const try {
    return work();
  } catch (const InputError& error) {
    throw InputError(named(error.what()));
  } catch (const std::runtime_error& error) {
    throw Failure(named(error.what()));
  }

 private:
  std::filesystem::path given_, path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> handle_ = {nullptr, std::fclose};
  std::optional<File> lock_;
};

}  // namespace clearhead
