#include "lab/data/data_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "lab/support/byte_source.hpp"
#include "lab/support/output_folder.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

// The device and the inode, which every link to a file shares.
using Identity = std::pair<uint64_t, uint64_t>;

Identity identity_of(const fs::path& path) {
  struct stat status = {};
  const bool is_there = stat(path.c_str(), &status) == 0;
  require(is_there, "cannot read {}: {}", path.string(), std::generic_category().message(errno));
  return {status.st_dev, status.st_ino};
}

Files files_under(const fs::path& path) {
  if (!fs::is_directory(path)) return {path};
  Files files;
  std::set<Identity> folders = {identity_of(path)};  // a link may lead to one again
  for (fs::recursive_directory_iterator
           entry(path, fs::directory_options::follow_directory_symlink),
       end;
       entry != end; ++entry) {
    if (entry->path().filename().string().starts_with('.') ||
        (entry->is_directory() &&
         (!folders.insert(identity_of(*entry)).second || is_output_folder(*entry)))) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      files.push_back(entry->path());
    }
  }
  require(!files.empty(), "the folder {} has no files", path.string());
  std::sort(files.begin(), files.end());
  return files;
}

// Each folder gives only those of its files that are not yet `taken`.
Files take_files(const std::vector<std::string>& paths, std::set<Identity>& taken) {
  Files files;
  for (const std::string& path : paths) {
    const bool is_folder = fs::is_directory(path);
    const size_t before = files.size();
    for (const fs::path& file : files_under(path)) {
      if (!is_folder || taken.insert(identity_of(file)).second) files.push_back(file);
    }
    require(files.size() > before,
            "every file in {} is also named elsewhere in --data or --val-data, and validation data "
            "is never trained on; name each file once",
            path);
  }
  return files;
}

}  // namespace

Files files_at(const std::vector<std::string>& paths) {
  Files files;
  for (const std::string& path : paths) {
    for (const fs::path& file : files_under(path)) files.push_back(file);
  }
  return files;
}

DataFiles files_kept_apart(const std::vector<std::string>& training,
                           const std::vector<std::string>& validation) {
  std::set<Identity> taken;
  for (const std::string& path : training) {
    require(taken.insert(identity_of(path)).second || !validation.empty(),
            "--data names {} twice, so the last tenth, which is held out, would be trained on; "
            "name it once, or give --val-data",
            path);
  }
  for (const std::string& path : validation) {
    require(taken.insert(identity_of(path)).second,
            "{} is named twice in --data and --val-data, and validation data is never trained on; "
            "without --val-data, the last tenth of --data is held out",
            path);
  }
  const Files held_out = take_files(validation, taken);
  return {take_files(training, taken), held_out};
}

DataFormat format_of(const fs::path& file, DataFormat given) {
  if (given != DataFormat::automatic) return given;
  const fs::path ending = unpacked_name(unpacked_name(file)).extension();
  // C4 and others call their JSON Lines .json.gz.
  const bool is_packed_json = ending == ".json" && unpacked_name(file).stem() != file.stem();
  if (ending == ".jsonl" || ending == ".ndjson" || is_packed_json) return DataFormat::jsonl;
  return ending == ".bin" || ending == ".npy" ? DataFormat::tokens : DataFormat::automatic;
}

IdleFlags idle_reading_flags(const Files& files, DataFormat given) {
  const auto count = [&](DataFormat format) {
    return std::ranges::count_if(
        files, [&](const auto& file) { return format_of(file, given) == format; });
  };
  const int64_t json_lines = count(DataFormat::jsonl), tokens = count(DataFormat::tokens);
  IdleFlags idle;
  if (files.empty() && given != DataFormat::automatic) idle["data-format"] = "no file is read";
  if (tokens == std::ssize(files)) idle["encoding"] = "no file of text is read";
  if (json_lines == 0) idle["text-field"] = "no file is read as JSON Lines (see --data-format)";
  if (tokens == 0) idle["token-type"] = "no file is read as token ids (see --data-format)";
  if (std::ssize(files) - json_lines - tokens < 2)
    idle["join-files"] = "there are not two files of plain text to join";
  return idle;
}

}  // namespace clearhead
