// Between text and token ids: BPE over bytes or over characters, as a tokenizer.json of Hugging
// Face describes it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace clearhead {

constexpr std::int64_t byte_vocabulary = 256;

// A cheap handle, which threads may share.
class Tokenizer {
 public:
  Tokenizer() = default;  // each byte is a token
  // Both refuse, by name, a step that is not implemented. A file has at most 128 MiB.
  static Tokenizer from_file(const std::filesystem::path& path);
  static Tokenizer from_json(std::string text);

  // For up to 1 GiB of UTF-8. Some tokenizers put a frame round a whole text, such as a start
  // token.
  std::vector<std::int64_t> encode(std::string_view text, bool framed = true) const;
  // A later part of a text, with no frame, and no mark for a space put before it.
  std::vector<std::int64_t> encode_more(std::string_view text) const;
  // The start of a text for a model to read or continue. It has the frame's opening exactly once,
  // even if the text spells that out, and it is not closed.
  std::vector<std::int64_t> encode_prompt(std::string_view text) const;
  std::vector<std::int64_t> opening() const;  // the frame's tokens before a text
  std::vector<std::int64_t> closing() const;  // and after it
  // A token's bytes may be part of a character. An id that is not in the vocabulary has none.
  std::string bytes_of(std::int64_t id) const;
  std::string decode(const std::vector<std::int64_t>& ids) const;  // to valid UTF-8

  std::int64_t size() const;             // one more than the largest id
  bool is_added(std::int64_t id) const;  // as <|endoftext|> is
  std::optional<std::int64_t> added_id(const std::string& text) const;
  bool is_bytes() const { return !parts_; }
  std::string json() const;  // its tokenizer.json

 private:
  std::vector<std::int64_t> encode(std::string_view text, bool framed, bool continues) const;

  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

// The ids, with `opening` before them unless they already start with it.
std::vector<std::int64_t> with_opening(const std::vector<std::int64_t>& opening,
                                       std::vector<std::int64_t> ids);

}  // namespace clearhead
