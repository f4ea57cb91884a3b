#include "lab/data/shard.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <future>

#include "tensor/threads.hpp"

namespace clearhead {
namespace {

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

struct Piece {
  std::string_view text;
  bool starts_document, ends_at_boundary;
};

std::vector<Piece> pieces_of(std::string_view text, const Boundaries& boundaries) {
  std::vector<Piece> pieces;
  size_t start = 0;
  for (size_t i = 0; i <= boundaries.places.size(); ++i) {
    const bool has_boundary = i < boundaries.places.size();
    const size_t end = has_boundary ? boundaries.places[i] : text.size(), first = pieces.size();
    require(start <= end && end <= text.size(), "a corpus's boundaries must rise within its text");
    do {
      const std::string_view rest = text.substr(start, end - start),
                             part = rest.substr(0, next_cut(rest));
      start += part.size();
      pieces.push_back({part, pieces.size() == first, has_boundary && start == end});
    } while (start < end);
  }
  return pieces;
}

}  // namespace

void Shard::append_ids(int64_t first, int64_t count, std::vector<int64_t>& ids) const {
  for (int64_t i = first; i < first + count; ++i) {
    std::memcpy(&ids.emplace_back(), &packed[i * id_bytes], id_bytes);
    if (ids.back() >= vocabulary)
      refuse(
          "{}: token number {} has the id {}, and the vocabulary has only {}; is --vocabulary or "
          "--tokenizer that of the file?",
          file.string(), i, ids.back(), vocabulary);
  }
  if (!is_mapped) return;
  // The system maps up to 2 MiB around what is read. Given back, it stays in the file cache alone.
  constexpr int64_t around = 2 << 20;
  const char* base = static_cast<const char*>(owner.get());
  const int64_t start = std::max<int64_t>(first * id_bytes / around - 1, 0) * around;
  const int64_t end = std::min<int64_t>((first + count) * id_bytes + 2 * around,
                                        packed.data() + packed.size() - base);
  madvise(const_cast<char*>(base + start), end - start, MADV_DONTNEED);
}

Shard tokenized(std::string text, const Tokenizer& tokenizer, const Boundaries& boundaries) {
  const int64_t id_bytes = tokenizer.is_bytes() ? 1 : tokenizer.size() <= 1 << 16 ? 2 : 3;
  const auto packed = std::make_shared<std::string>();
  if (tokenizer.is_bytes() && boundaries.places.empty())
    return {packed, *packed = std::move(text), id_bytes};
  require(
      boundaries.places.empty() || (0 <= boundaries.token && boundaries.token < tokenizer.size()),
      "the token at a corpus's boundaries must be the tokenizer's");

  const std::vector<Piece> pieces = pieces_of(text, boundaries);
  std::vector<std::string> results(pieces.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = 0; (i = next++) < pieces.size();) {
      const Piece& piece = pieces[i];
      std::vector<int64_t> ids = piece.starts_document ? tokenizer.encode(piece.text, false)
                                                       : tokenizer.encode_more(piece.text);
      if (piece.ends_at_boundary) ids.push_back(boundaries.token);
      results[i].resize(ids.size() * id_bytes);
      for (size_t at = 0; at < ids.size(); ++at)
        std::memcpy(&results[i][at * id_bytes], &ids[at], id_bytes);
    }
  };
  std::vector<std::future<void>> workers(std::min<size_t>(thread_count(), pieces.size()));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
  std::string().swap(text);
  for (std::string& result : results) *packed += std::string(std::move(result));
  return {packed, *packed, id_bytes};
}

}  // namespace clearhead
