#include "lab/data/corpus.hpp"

#include <algorithm>
#include <set>

#include "lab/data/plain_text.hpp"
#include "lab/data/stories.hpp"
#include "lab/support/hash.hpp"
#include "lab/support/host_memory.hpp"
#include "lab/support/text.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_at(const fs::path& path) {
  if (!fs::is_directory(path)) return {path};
  std::vector<fs::path> files;
  std::set<fs::path> folders = {fs::canonical(path)};  // a link may lead to one again
  for (fs::recursive_directory_iterator
           entry(path, fs::directory_options::follow_directory_symlink),
       end;
       entry != end; ++entry) {
    if (entry->path().filename().string().starts_with('.') ||
        (entry->is_directory() && !folders.insert(fs::canonical(*entry)).second)) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      files.push_back(entry->path());
    }
  }
  require(!files.empty(), "--data: the folder {} has no files", path.string());
  std::sort(files.begin(), files.end());
  return files;
}

// A long text is tokenized a megabyte or so at a time. If it can be, it is cut where every usual
// tokenizer starts a new word anyway: before a space that follows a word, or after a lone line end.
size_t next_cut(std::string_view text) {
  constexpr size_t shortest = 1 << 20, longest = 2 * shortest;
  if (text.size() <= longest + 4) return text.size();
  const auto is_visible = [&](size_t at) { return static_cast<unsigned char>(text[at]) > ' '; };
  for (size_t at = shortest; at < longest; ++at) {
    if (text[at] == ' ' && is_visible(at - 1)) return at;
    if (text[at] == '\n' && is_visible(at - 1) && is_visible(at + 1)) return at + 1;
  }
  size_t at = longest;
  while (at < longest + 3 && (text[at] & 0xC0) == 0x80) ++at;  // to the start of a character
  return at;
}

std::string packed_ids(std::string text, const Tokenizer& tokenizer, const Boundaries& boundaries,
                       int64_t id_bytes) {
  if (tokenizer.is_bytes() && boundaries.places.empty()) return text;
  std::string packed;
  const auto pack = [&](int64_t id) {
    for (int64_t i = 0; i < id_bytes; ++i) packed += static_cast<char>(id >> (8 * i));
  };
  const auto pack_document = [&](std::string_view rest) {
    for (size_t cut = 0; !rest.empty(); rest.remove_prefix(cut)) {
      const bool is_first = cut == 0;
      const std::string_view part = rest.substr(0, cut = next_cut(rest));
      for (const int64_t id :
           is_first ? tokenizer.encode(part, false) : tokenizer.encode_more(part))
        pack(id);
    }
  };
  size_t start = 0;
  for (const size_t end : boundaries.places) {
    require(
        start <= end && end <= text.size() && 0 <= boundaries.token &&
            boundaries.token < tokenizer.size(),
        "a corpus's boundaries must rise within its text, and their token must be the tokenizer's");
    pack_document(std::string_view(text).substr(start, end - start));
    pack(boundaries.token);
    start = end;
  }
  pack_document(std::string_view(text).substr(start));
  return packed;
}

std::string hash_of(const std::string& text, const Boundaries& boundaries) {
  Hash hash;
  hash.add(text);
  for (const size_t place : boundaries.places)
    hash.add(fmt::format("{}@{}", boundaries.token, place));
  return hash.hexadecimal();
}

}  // namespace

Corpus::Corpus(std::string text, int64_t context, const Tokenizer& tokenizer,
               const Boundaries& boundaries)
    : hash_(hash_of(text, boundaries)),
      text_bytes_(std::ssize(text)),
      id_bytes_(tokenizer.is_bytes()          ? 1
                : tokenizer.size() <= 1 << 16 ? 2
                                              : 3),
      packed_(std::make_shared<std::string>(
          packed_ids(std::move(text), tokenizer, boundaries, id_bytes_))),
      context_(context),
      split_(size() * 9 / 10) {
  require_enough_text();
}

Corpus Corpus::with_context(int64_t context) const {
  Corpus other = *this;
  other.context_ = context;
  other.require_enough_text();
  return other;
}

void Corpus::require_enough_text() const {
  require(context_ > 0, "a corpus needs a positive context, not {}", context_);
  require(size() - split_ > context_,
          "the text has {} tokens, and needs at least {}: its last tenth is held out, and must "
          "fill a window of context + 1 = {} tokens",
          size(), 10 * context_ + 1, context_ + 1);
}

Tensor Corpus::training_batch(int64_t batch, uint64_t seed, int64_t step) const {
  const RandomKey key = RandomKey(seed).fork("batch").fork(step);
  std::vector<int64_t> starts;
  for (int64_t i = 0; i < batch; ++i) starts.push_back(key.below(split_ - context_, i));
  return windows_at(starts);
}

Tensor Corpus::held_out_windows(int64_t first, int64_t count) const {
  require(first >= 0 && first + count <= held_out_count(), "there are only {} held-out windows",
          held_out_count());
  std::vector<int64_t> starts;
  for (int64_t i = first; i < first + count; ++i) starts.push_back(split_ + i * context_);
  return windows_at(starts);
}

Tensor Corpus::windows_at(const std::vector<int64_t>& starts) const {
  std::vector<int64_t> ids;
  for (const int64_t start : starts) {
    for (int64_t i = start; i <= start + context_; ++i)
      std::memcpy(&ids.emplace_back(), &(*packed_)[i * id_bytes_], id_bytes_);
  }
  return index_tensor(ids, {std::ssize(starts), context_ + 1});
}

Corpus load_corpus(const std::vector<std::string>& paths, const std::string& encoding,
                   int64_t context, const Tokenizer& tokenizer, const CorpusOptions& options) {
  if (paths.empty())
    return {generate_stories(std::max<int64_t>(4000, context)), context, tokenizer};
  std::vector<fs::path> files;
  double bytes = 0;
  for (const std::string& path : paths) {
    for (const fs::path& file : files_at(path)) {
      files.push_back(file);
      if (fs::is_regular_file(file)) bytes += static_cast<double>(fs::file_size(file));
    }
  }
  require_host_memory(bytes, "--data");
  // Growing would hold the text twice. Decoding at most triples it, and unused room costs nothing.
  std::string text;
  text.reserve(static_cast<size_t>(std::max(bytes, std::min(3 * bytes, host_memory_bytes() / 2))));
  Boundaries boundaries = {{}, options.end_token.value_or(0)};
  for (const fs::path& file : files) {
    const size_t start = text.size();
    options.takes_any_bytes ? append_text_file(file, encoding, text)
                            : append_plain_text(file, encoding, text);
    if (options.end_token && start > 0 && text.size() > start) boundaries.places.push_back(start);
  }
  return {std::move(text), context, tokenizer, boundaries};
}

}  // namespace clearhead
