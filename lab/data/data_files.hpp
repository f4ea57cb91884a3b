// From the paths that a user names to the files that are read, and the format of each.
#pragma once

#include "lab/data/corpus.hpp"

namespace clearhead {

using Files = std::vector<std::filesystem::path>;

// A folder stands for the files under it, in the order of their paths. Hidden files are left out,
// and so are the folders that Clearhead itself writes.
Files files_at(const std::vector<std::string>& paths);

struct DataFiles {
  Files training, validation;
};

// No file is in both lists, under any name. A file that is named is left out of any folder, and a
// validation folder's files are left out of the training folders. Anything else is refused.
DataFiles files_kept_apart(const std::vector<std::string>& training,
                           const std::vector<std::string>& validation);

// The given format, or else the one that the file's name implies. It stays `automatic` for what
// should be plain text.
DataFormat format_of(const std::filesystem::path& file, DataFormat given);

// The flags about reading that none of these files would use.
IdleFlags idle_reading_flags(const Files& files, DataFormat given);

}  // namespace clearhead
