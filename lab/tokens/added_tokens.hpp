// Tokens such as <|endoftext|>, which are found whole in a text before anything else is done to it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "lab/tokens/bpe.hpp"

namespace clearhead {

class AddedTokens {
 public:
  struct Token {
    std::int64_t id = -1;
    bool takes_space_before = false, takes_space_after = false;
  };

  void add(const std::string& text, Token token);
  // Appends the id of each match, leftmost and then longest first, and visits the text between
  // them.
  void find(const std::string& text, TokenIds& ids,
            const std::function<void(const std::string&)>& visit) const;

 private:
  struct TrieNode {
    std::map<char, size_t> children;
    Token token;
  };

  std::pair<Token, size_t> longest_at(std::string_view text) const;

  std::vector<TrieNode> trie_ = {{}};
};

}  // namespace clearhead
