#include "lab/tokens/bpe.hpp"

#include <unicode/unistr.h>

#include <queue>

#include "lab/support/json_file.hpp"
#include "lab/support/text.hpp"

namespace clearhead {
namespace {

const std::u16string& byte_alphabet() {
  static const std::u16string alphabet = [] {
    std::u16string letters;
    for (char16_t byte = 0, stand_in = 0x100; byte < 256; ++byte) {
      const bool is_printable = (33 <= byte && byte <= 126) || (byte >= 161 && byte != 173);
      letters += is_printable ? byte : stand_in++;
    }
    return letters;
  }();
  return alphabet;
}

uint64_t pair_key(int32_t left, int32_t right) {
  return static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right);
}

// Written either as "left right" or as ["left", "right"].
std::pair<std::string, std::string> merge_parts(const Json& merge) {
  if (merge.is_array() && merge.size() == 2) return {merge[0], merge[1]};
  const std::string both = merge.is_string() ? merge.get<std::string>() : "";
  require(std::count(both.begin(), both.end(), ' ') == 1, "the merge {} is not two tokens",
          excerpt(merge));
  return {both.substr(0, both.find(' ')), both.substr(both.find(' ') + 1)};
}

}  // namespace

std::string spelling_of(unsigned char byte) {
  std::string spelling;
  return icu::UnicodeString(byte_alphabet()[byte]).toUTF8String(spelling);
}

std::string bytes_spelled(const std::string& spelling) {
  const icu::UnicodeString letters = icu::UnicodeString::fromUTF8(spelling);
  std::string bytes;
  for (int32_t i = 0; i < letters.length(); ++i) {
    const size_t byte = byte_alphabet().find(letters[i]);
    if (byte == std::string::npos) return spelling;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

int32_t token_id(const Json& value) {
  constexpr uint64_t limit = 1 << 24;
  require(value.is_number_unsigned() && value.get<uint64_t>() < limit,
          "a token's id must be a whole number under {}, not {}", limit, excerpt(value));
  return value;
}

BytePairEncoding::BytePairEncoding(const Json& model, bool is_byte_level)
    : is_byte_level_(is_byte_level), fuses_unknown_(value_or(model, "fuse_unk", false)) {
  require_among(model, "type", {"BPE"});
  require_among(model, "dropout", {0});
  require_among(model, "continuing_subword_prefix", {""});
  require_among(model, "end_of_word_suffix", {""});
  const Json& vocabulary = model.at("vocab");
  require(vocabulary.is_object(), "its vocab is not a JSON object");
  for (int byte = 0; byte < 256; ++byte) {
    const std::string spelling =
        is_byte_level ? spelling_of(byte) : fmt::format("<0x{:02X}>", byte);
    const bool is_usable = is_byte_level || value_or(model, "byte_fallback", false);
    of_byte_[byte] =
        is_usable && vocabulary.contains(spelling) ? token_id(vocabulary[spelling]) : no_token;
  }
  for (const auto& item : vocabulary.items()) {
    if (!is_byte_level && item.key().size() <= 4)
      of_character_[item.key()] = token_id(item.value());
  }
  if (const auto unknown = value_or<std::string>(model, "unk_token", "");
      vocabulary.contains(unknown) && !unknown.empty()) {
    unknown_ = token_id(vocabulary[unknown]);
  }
  if (value_or(model, "ignore_merges", false)) {
    for (const auto& item : vocabulary.items())
      whole_words_[is_byte_level ? bytes_spelled(item.key()) : item.key()] = token_id(item.value());
  }
  read_merges(model.at("merges"), vocabulary);
}

void BytePairEncoding::read_merges(const Json& merges, const Json& vocabulary) {
  require(merges.is_array(), "its merges are not a list");
  int32_t rank = 0;
  for (const Json& merge : merges) {
    const auto id_of = [&](const std::string& token) {
      const auto found = vocabulary.find(token);
      if (found == vocabulary.end())
        refuse("the merge {} needs {}, which is not in the vocab", excerpt(merge), excerpt(token));
      return token_id(*found);
    };
    const auto [left, right] = merge_parts(merge);
    merges_[pair_key(id_of(left), id_of(right))] = {rank++, id_of(left + right)};
  }
}

const BytePairEncoding::Merge* BytePairEncoding::merge_of(int32_t left, int32_t right) const {
  const auto found = merges_.find(pair_key(left, right));
  return found == merges_.end() ? nullptr : &found->second;
}

// A character with no token of its own is spelled in bytes. What cannot be is unknown, and with no
// unknown token it is left out, as `tokenizers` does.
std::vector<int32_t> BytePairEncoding::first_tokens(const std::string& word) const {
  std::vector<int32_t> tokens;
  const auto token_of = [&](char byte) { return of_byte_[static_cast<unsigned char>(byte)]; };
  bool follows_unknown = false;
  for (size_t start = 0, end = 0; start < word.size(); start = end) {
    end = is_byte_level_ ? end + 1 : end_of_character(word, end);
    const std::string unit = word.substr(start, end - start);
    const auto whole = is_byte_level_ ? of_character_.end() : of_character_.find(unit);
    const bool is_known = whole != of_character_.end() ||
                          std::none_of(unit.begin(), unit.end(),
                                       [&](char byte) { return token_of(byte) == no_token; });
    if (whole != of_character_.end()) {
      tokens.push_back(whole->second);
    } else if (is_known) {
      for (const char byte : unit) tokens.push_back(token_of(byte));
    } else if (unknown_ != no_token && !(fuses_unknown_ && follows_unknown)) {
      tokens.push_back(unknown_);
    }
    follows_unknown = !is_known;
  }
  return tokens;
}

// The tokens are a linked list, and the pairs that could merge wait in a heap, by rank and then by
// place. A pair that an earlier merge has broken up is dropped when its turn comes.
void BytePairEncoding::encode(const std::string& word, TokenIds& ids) const {
  if (const auto whole = whole_words_.find(word); whole != whole_words_.end())
    return ids.push_back(whole->second);
  std::vector<int32_t> tokens = first_tokens(word);
  const auto count = static_cast<int32_t>(tokens.size());
  std::vector<int32_t> before(count), after(count);
  std::iota(before.begin(), before.end(), -1);
  std::iota(after.begin(), after.end(), 1);

  using Candidate = std::pair<int32_t, int32_t>;  // {rank, place of the left token}
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> waiting;
  const auto merge_at = [&](int32_t left) {
    return left >= 0 && after[left] < count ? merge_of(tokens[left], tokens[after[left]]) : nullptr;
  };
  const auto offer = [&](int32_t left) {
    if (const Merge* merge = merge_at(left)) waiting.emplace(merge->rank, left);
  };
  for (int32_t left = 0; left < count; ++left) offer(left);
  while (!waiting.empty()) {
    const auto [rank, left] = waiting.top();
    waiting.pop();
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;
    tokens[left] = merge->result;
    tokens[after[left]] = no_token;
    after[left] = after[after[left]];
    if (after[left] < count) before[after[left]] = left;
    offer(before[left]);
    offer(left);
  }
  for (int32_t i = 0; i < count; i = after[i]) ids.push_back(tokens[i]);
}

}  // namespace clearhead
