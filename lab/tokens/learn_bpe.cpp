#include "lab/tokens/learn_bpe.hpp"

#include <queue>

#include "lab/support/text.hpp"
#include "lab/tokens/added_tokens.hpp"
#include "lab/tokens/words.hpp"
#include "tensor/json.hpp"

namespace clearhead {
namespace {

using WordCounts = std::unordered_map<std::string, int64_t>;

// Each distinct word is held once, as a linked list of tokens, and each pair knows where it occurs.
// A merge therefore touches only its own occurrences, and never reads the text again.
class PairCounts {
 public:
  using Pair = std::pair<int32_t, int32_t>;

  explicit PairCounts(const WordCounts& words) {
    for (const auto& [word, count] : words) {
      require(places_.size() + word.size() < INT32_MAX,
              "the text's distinct words are over 2 GiB; learn from a part of it");
      for (size_t i = 0; i < word.size(); ++i) {
        const auto here = static_cast<int32_t>(places_.size());
        places_.push_back({static_cast<unsigned char>(word[i]), i > 0 ? here - 1 : none,
                           i + 1 < word.size() ? here + 1 : none, count});
        add_pair_at(places_.back().before, 1);
      }
    }
  }

  // Of pairs that are equally common, the one with the lowest ids.
  std::optional<Pair> commonest() {
    for (const Pair& pair : std::exchange(risen_, {}))
      waiting_.emplace(pairs_[pair].count, Pair(-pair.first, -pair.second));
    while (!waiting_.empty()) {
      const auto [count, negated] = waiting_.top();
      waiting_.pop();
      const Pair pair = {-negated.first, -negated.second};
      const int64_t now = pairs_[pair].count;
      if (now == count && now > 0) return pair;
      if (now > 0) waiting_.emplace(now, negated);  // it has become rarer while it waited
    }
    return std::nullopt;
  }

  void merge(Pair pair, int32_t token) {
    std::vector<int32_t> lefts = std::exchange(pairs_[pair].lefts, {});
    std::sort(lefts.begin(), lefts.end());  // so that a a a becomes aa a, as it does in encoding
    for (const int32_t left : lefts) {
      Place& place = places_[left];
      const int32_t right = place.after;
      if (right == none || Pair(place.token, places_[right].token) != pair) continue;
      for (const int32_t broken : {place.before, left, right}) add_pair_at(broken, -1);
      place.token = token;
      place.after = std::exchange(places_[right].after, none);
      if (place.after != none) places_[place.after].before = left;
      for (const int32_t made : {place.before, left}) add_pair_at(made, 1);
    }
  }

 private:
  static constexpr int32_t none = -1;

  struct Place {
    int32_t token, before, after;
    int64_t count;  // of its word
  };

  struct Occurrences {
    int64_t count = 0;
    std::vector<int32_t> lefts;  // some of which a later merge has broken up
  };

  struct PairHash {
    size_t operator()(Pair pair) const noexcept {
      return static_cast<size_t>(pair.first) * 1'000'003 + pair.second;
    }
  };

  void add_pair_at(int32_t left, int sign) {
    if (left == none || places_[left].after == none) return;
    const Pair pair = {places_[left].token, places_[places_[left].after].token};
    Occurrences& occurrences = pairs_[pair];
    occurrences.count += sign * places_[left].count;
    if (sign < 0) return;
    if (occurrences.lefts.empty()) risen_.push_back(pair);
    occurrences.lefts.push_back(left);
  }

  std::vector<Place> places_;
  std::unordered_map<Pair, Occurrences, PairHash> pairs_;
  std::vector<Pair> risen_;  // the pairs that are new since the last merge
  std::priority_queue<std::pair<int64_t, Pair>> waiting_;
};

WordCounts count_words(std::string_view text, const Json& pre_tokenizer,
                       const std::vector<std::string>& special_tokens) {
  require(valid_utf8(text) == text, "the text to learn a tokenizer from is not UTF-8");
  AddedTokens special;
  for (const std::string& token : special_tokens) special.add(token, {.id = 0});
  const WordCutter cutter(pre_tokenizer);
  WordCounts words;
  TokenIds unused;
  special.find(std::string(text), unused, [&](const std::string& piece) {
    cutter.cut(piece, WordCutter::Place::start, [&](const std::string& word) { ++words[word]; });
  });
  return words;
}

}  // namespace

Tokenizer learn_bpe(std::string_view text, int64_t size,
                    const std::vector<std::string>& special_tokens) {
  const int64_t ordinary = size - std::ssize(special_tokens);
  require(ordinary >= byte_vocabulary, "a byte-level BPE needs at least {} tokens, not {}",
          byte_vocabulary + std::ssize(special_tokens), size);
  constexpr size_t most_bytes = 1 << 30;
  require(text.size() <= most_bytes,
          "a tokenizer is learned from at most {} bytes of text; give it a part", most_bytes);
  Json file = Json::parse(Tokenizer().json());
  file["pre_tokenizer"]["use_regex"] = true;
  Json &vocabulary = file["model"]["vocab"], &merges = file["model"]["merges"];
  std::vector<std::string> spellings(byte_vocabulary);
  for (int byte = 0; byte < byte_vocabulary; ++byte) spellings[byte] = spelling_of(byte);

  PairCounts pairs(count_words(text, file["pre_tokenizer"], special_tokens));
  while (std::ssize(spellings) < ordinary) {
    const std::optional<PairCounts::Pair> pair = pairs.commonest();
    if (!pair) break;
    const std::string left = spellings[pair->first], right = spellings[pair->second];
    pairs.merge(*pair, static_cast<int32_t>(spellings.size()));
    merges.push_back(fmt::format("{} {}", left, right));
    vocabulary[left + right] = spellings.size();
    spellings.push_back(left + right);
  }
  for (const std::string& token : special_tokens) {
    file["added_tokens"].push_back({{"id", vocabulary.size()},
                                    {"content", token},
                                    {"special", true},
                                    {"normalized", false},
                                    {"single_word", false},
                                    {"lstrip", false},
                                    {"rstrip", false}});
    vocabulary[token] = file["added_tokens"].back()["id"];
  }
  return Tokenizer::from_json(file.dump(2) + "\n");
}

}  // namespace clearhead
