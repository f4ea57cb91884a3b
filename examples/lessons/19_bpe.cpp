// Byte-pair encoding: learning a tokenizer
#include <algorithm>
#include <map>

#include "examples/lessons/lesson.hpp"

using Word = std::vector<std::string>;  // its tokens
using Pair = std::pair<std::string, std::string>;

Word bytes_of(const std::string& text) {
  Word word;
  for (const char byte : text) word.emplace_back(1, byte);
  return word;
}

std::string joined(const Word& word, const std::string& between) {
  std::string text;
  for (const std::string& token : word) text += (text.empty() ? "" : between) + token;
  return text;
}

// Joins each occurrence of the pair, from left to right.
Word merged(const Word& word, const Pair& pair) {
  Word result;
  for (size_t i = 0; i < word.size(); ++i) {
    const bool joins = i + 1 < word.size() && Pair(word[i], word[i + 1]) == pair;
    result.push_back(joins ? pair.first + pair.second : word[i]);
    if (joins) ++i;
  }
  return result;
}

Word encode(const std::string& text, const std::vector<Pair>& merges) {
  Word word = bytes_of(text);
  for (const Pair& pair : merges) word = merged(word, pair);
  return word;
}

std::vector<Pair> learn(const std::map<std::string, int>& word_counts, size_t merge_count) {
  std::vector<Pair> merges;
  while (merges.size() < merge_count) {
    std::map<Pair, int> counts;
    for (const auto& [text, count] : word_counts) {
      const Word word = encode(text, merges);
      for (size_t i = 0; i + 1 < word.size(); ++i) counts[{word[i], word[i + 1]}] += count;
    }
    if (counts.empty()) break;
    const auto [pair, count] =
        *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
    fmt::print("{} + {}: {} times\n", pair.first, pair.second, count);
    merges.push_back(pair);
  }
  return merges;
}

int main() {
  section("Four merges");
  const std::vector<Pair> merges = learn({{"ring", 3}, {"sing", 4}, {"sin", 2}, {"rig", 1}}, 4);

  section("Encoding");
  for (const char* text : {"sing", "singing", "grin"})
    fmt::print("{} is {}\n", text, joined(encode(text, merges), " | "));
  const Word unseen = encode("süß", merges);
  fmt::print("süß is {} tokens\n", unseen.size());
  claim("joining the tokens gives the text back", joined(unseen, "") == "süß");
  return exit_status();
}
