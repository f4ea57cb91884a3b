// Sentences and their translations: two files whose lines are aligned, one file with a tab between
// the two, or JSON Lines such as {"translation": {"de": "…", "en": "…"}}.
#pragma once

#include "lab/data/data_files.hpp"

namespace clearhead {

struct SentencePair {
  std::string source, target;
};

// The keys in JSON Lines. The first line decides any that is empty.
struct Languages {
  std::string source, target;
};

struct ParallelText {
  std::vector<SentencePair> pairs;  // of which either side may be empty
  int64_t ambiguous_lines = 0;      // that were left out because they have several tabs, or none
};

// Whether it is read as JSON Lines, which Hugging Face's translation examples name .json.
bool is_parallel_json(const std::filesystem::path& file, DataFormat format);

// A file of JSON Lines or a .tsv stands alone, and so does the only file. Other files come in twos,
// with the source first.
ParallelText read_parallel_text(const Files& files, const std::string& encoding, DataFormat format,
                                Languages& languages);

// With a space for each tab or line end, and with no spaces at its ends.
std::string as_one_line(std::string text);

}  // namespace clearhead
