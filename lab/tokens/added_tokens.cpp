#include "lab/tokens/added_tokens.hpp"

#include <unicode/uniset.h>

#include "tensor/error.hpp"

namespace clearhead {
namespace {

const icu::UnicodeSet& white_space() {
  static UErrorCode status = U_ZERO_ERROR;
  static const icu::UnicodeSet set(u"[:White_Space:]", status);
  return set;
}

}  // namespace

void AddedTokens::add(const std::string& text, Token token) {
  constexpr size_t longest = 256;
  require(!text.empty() && text.size() <= longest,
          "an added token has {} bytes, and may have 1 to {}", text.size(), longest);
  size_t node = 0;
  for (const char byte : text) {
    node = trie_[node].children.try_emplace(byte, trie_.size()).first->second;
    if (node == trie_.size()) trie_.emplace_back();
  }
  trie_[node].token = token;
}

// The length is 0 if there is none.
std::pair<AddedTokens::Token, size_t> AddedTokens::longest_at(std::string_view text) const {
  std::pair<Token, size_t> longest = {};
  for (size_t node = 0, length = 0;
       length < text.size() && trie_[node].children.contains(text[length]);) {
    node = trie_[node].children.at(text[length++]);
    if (trie_[node].token.id >= 0) longest = {trie_[node].token, length};
  }
  return longest;
}

void AddedTokens::find(const std::string& text, TokenIds& ids,
                       const std::function<void(const std::string&)>& visit) const {
  size_t done = 0;
  for (size_t at = 0; at < text.size();) {
    const auto [token, length] = longest_at(std::string_view(text).substr(at));
    if (length == 0) {
      ++at;
      continue;
    }
    auto kept = static_cast<int32_t>(at - done);
    if (token.takes_space_before)
      kept = white_space().spanBackUTF8(&text[done], kept, USET_SPAN_CONTAINED);
    if (kept > 0) visit(text.substr(done, kept));
    ids.push_back(token.id);
    at += length;
    if (token.takes_space_after)
      at += white_space().spanUTF8(&text[at], static_cast<int32_t>(text.size() - at),
                                   USET_SPAN_CONTAINED);
    done = at;
  }
  if (done < text.size()) visit(text.substr(done));
}

}  // namespace clearhead
