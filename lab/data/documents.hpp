// Files of text and of JSON Lines, as one text with the places where its documents meet.
#pragma once

#include "lab/data/corpus.hpp"

namespace clearhead {

struct Documents {
  std::string text;
  Boundaries boundaries;
};

// A folder stands for all the files under it that are not hidden, in the order of their paths.
std::vector<std::filesystem::path> files_at(const std::vector<std::string>& paths);

// By its name, unless one is given. It stays `automatic` for what should be plain text.
DataFormat format_of(const std::filesystem::path& file, DataFormat given);

// It may stop once the text has `enough` bytes.
Documents read_documents(const std::vector<std::filesystem::path>& files,
                         const std::string& encoding, const CorpusOptions& options,
                         size_t enough = std::string::npos);

}  // namespace clearhead
