#include "lab/data/shard.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <future>

#include <unicode/utf8.h>
#include <algorithm>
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
  while (at < longest + 3 && U8_IS_TRAIL(text[at])) ++at;  // to the start of a character
  return at;
}

struct Piece {
  std::string_view text;
  bool starts_document, is_closed;
};

std::vector<Piece> pieces_of(const Documents& documents) {
  const std::string_view text = documents.text;
  std::vector<Piece> pieces;
  size_t start = 0;
  for (size_t i = 0; i <= documents.starts.size() && !text.empty(); ++i) {
    const bool is_last = i == documents.starts.size();
    const size_t end = is_last ? text.size() : documents.starts[i], first = pieces.size();
    do {
      const std::string_view rest = text.substr(start, end - start),
                             part = rest.substr(0, next_cut(rest));
      start += part.size();
      pieces.push_back({part, pieces.size() == first,
                        start == end && (!is_last || documents.frame.closes_last)});
    } while (start < end);
  }
  return pieces;
}

// A document that already spells out its start token or its end token does not get a second one.
std::vector<int64_t> ids_of(const Piece& piece, const Frame& frame, const Tokenizer& tokenizer) {
  std::vector<int64_t> ids = piece.starts_document ? tokenizer.encode(piece.text, false)
                                                   : tokenizer.encode_more(piece.text);
  if (piece.starts_document) ids = with_opening(frame.opening, std::move(ids));
  const bool has_closing = frame.may_be_spelled_out && ids.size() >= frame.closing.size() &&
                           std::equal(frame.closing.rbegin(), frame.closing.rend(), ids.rbegin());
  if (piece.is_closed && !has_closing)
    ids.insert(ids.end(), frame.closing.begin(), frame.closing.end());
  return ids;
}

}  // namespace

void Shard::append_ids(int64_t first, int64_t count, std::vector<int64_t>& ids) const {
  const auto unused_bits = static_cast<int>(64 - 8 * id_bytes);
  for (int64_t i = first; i < first + count; ++i) {
    int64_t& id = ids.emplace_back();
    char* bytes = reinterpret_cast<char*>(&id);
    std::memcpy(bytes, &packed[i * id_bytes], id_bytes);
    if (is_big_endian) std::reverse(bytes, bytes + id_bytes);
    if (is_signed) id = id << unused_bits >> unused_bits;
    if (id < 0 || id >= vocabulary)
      refuse(
          "{}: token number {} has the id {}, and the vocabulary has only {}; check --vocabulary "
          "or --tokenizer, and --token-type",
          file.string(), i, id, vocabulary);
  }
  release(first, count);
}

void Shard::release(int64_t first, int64_t count) const {
  if (!is_mapped) return;
  // The system maps up to 2 MiB around what is read. Given back, it stays in the file cache alone.
  constexpr int64_t around = 2 << 20;
  const char* base = static_cast<const char*>(owner.get());
  const int64_t start = std::max<int64_t>(first * id_bytes / around - 1, 0) * around;
  const int64_t end = std::min<int64_t>((first + count) * id_bytes + 2 * around,
                                        packed.data() + packed.size() - base);
  madvise(const_cast<char*>(base + start), end - start, MADV_DONTNEED);
}

Shard tokenized(Documents documents, const Tokenizer& tokenizer) {
  const int64_t id_bytes = tokenizer.is_bytes() ? 1 : tokenizer.size() <= 1 << 16 ? 2 : 3;
  const auto packed = std::make_shared<std::string>();
  if (tokenizer.is_bytes() && documents.frame.is_empty())
    return {packed, *packed = std::move(documents.text), id_bytes};
  for (const int64_t id : documents.frame.closing)
    require(0 <= id && id < tokenizer.size(), "the end token {} is not in the tokenizer", id);

  const std::vector<Piece> pieces = pieces_of(documents);
  std::vector<std::string> results(pieces.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = 0; (i = next++) < pieces.size();) {
      const std::vector<int64_t> ids = ids_of(pieces[i], documents.frame, tokenizer);
      results[i].resize(ids.size() * id_bytes);
      for (size_t at = 0; at < ids.size(); ++at)
        std::memcpy(&results[i][at * id_bytes], &ids[at], id_bytes);
    }
  };
  std::vector<std::future<void>> workers(std::min<size_t>(thread_count(), pieces.size()));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
  std::string().swap(documents.text);
  for (std::string& result : results) *packed += std::string(std::move(result));
  return {packed, *packed, id_bytes};
}

}  // namespace clearhead
