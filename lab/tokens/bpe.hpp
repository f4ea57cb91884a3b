// Byte-pair encoding. A word starts as a token for each byte or each character, and then neighbours
// are merged, always the pair that stands earliest in the list of merges, until no listed pair is
// left.
#pragma once

#include <array>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <unordered_map>
#include <vector>

namespace clearhead {

using TokenIds = std::vector<std::int64_t>;

// A tokenizer's file spells each byte as a visible character: the printable ones of Latin-1 as
// themselves, and the other 68 as U+0100 onward.
std::string spelling_of(unsigned char byte);
// The other way. A text with any other character in it stands for itself.
std::string bytes_spelled(const std::string& spelling);

// Refuses anything but a whole number under 2²⁴.
std::int32_t token_id(const nlohmann::json& value);

class BytePairEncoding {
 public:
  BytePairEncoding(const nlohmann::json& model,
                   bool is_byte_level);  // the "model" of a tokenizer.json

  // In time n log n, however long the word.
  void encode(const std::string& word, TokenIds& ids) const;

 private:
  static constexpr std::int32_t no_token = -1;

  struct Merge {
    std::int32_t rank, result;
  };

  void read_merges(const nlohmann::json& merges, const nlohmann::json& vocabulary);
  const Merge* merge_of(std::int32_t left, std::int32_t right) const;
  std::vector<std::int32_t> first_tokens(const std::string& word) const;

  bool is_byte_level_;
  std::array<std::int32_t, 256>
      of_byte_{};  // over characters, these are the fallback's <0x00> to <0xFF>
  std::unordered_map<std::string, std::int32_t> of_character_;
  std::unordered_map<std::uint64_t, Merge> merges_;
  std::unordered_map<std::string, std::int32_t>
      whole_words_;  // if the file lets them skip the merges
  std::int32_t unknown_ = no_token;
  bool fuses_unknown_;
};

}  // namespace clearhead
