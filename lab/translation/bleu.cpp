#include "lab/translation/bleu.hpp"

#include <array>
#include <cmath>
#include <map>

#include "lab/support/text.hpp"
#include "lab/tokens/pattern.hpp"
#include "tensor/error.hpp"

namespace clearhead {
namespace {

using BleuWords = std::vector<std::string>;

// Puts a space on each side of the first byte of every match, or else of the last.
std::string set_apart(const std::string& line, const Pattern& pattern, bool is_first) {
  std::string spaced;
  size_t done = 0;
  pattern.for_each_match(line, [&](size_t start, size_t end) {
    const size_t mark = is_first ? start : end - 1;
    spaced += line.substr(done, mark - done) + ' ' + line[mark] + ' ';
    done = mark + 1;
  });
  return spaced + line.substr(done);
}

// Punctuation becomes words of its own, except for apostrophes, hyphens that follow no digit, and
// the points and commas within numbers.
BleuWords words_by_13a(std::string line) {
  static const Pattern marks(R"([!-&(-+/:-@\[-`{-~])"), after_no_digit("[^0-9][.,]"),
      before_no_digit("[.,][^0-9]"), dash("[0-9]-"), word(R"([^\s\x1c-\x1f]+)");
  for (const auto& [from, to] :
       {std::pair("<skipped>", ""), {"&quot;", "\""}, {"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}})
    line = with_all_replaced(line, from, to);
  line = set_apart(" " + line + " ", marks, true);
  line = set_apart(line, after_no_digit, false);
  line = set_apart(line, before_no_digit, true);
  line = set_apart(line, dash, false);
  BleuWords words;
  word.for_each_match(
      line, [&](size_t start, size_t end) { words.push_back(line.substr(start, end - start)); });
  return words;
}

std::map<BleuWords, double> count_ngrams(const BleuWords& words, int n) {
  std::map<BleuWords, double> counts;
  for (auto first = words.begin(); words.end() - first >= n; ++first)
    ++counts[BleuWords(first, first + n)];
  return counts;
}

}  // namespace

double corpus_bleu(const std::vector<std::string>& translations,
                   const std::vector<std::string>& references) {
  require(translations.size() == references.size(), "BLEU needs a reference for each translation");
  constexpr int orders = 4;
  std::array<double, orders> matched{}, all{};
  double reference_length = 0;
  for (size_t i = 0; i < translations.size(); ++i) {
    const BleuWords ours = words_by_13a(translations[i]), theirs = words_by_13a(references[i]);
    reference_length += static_cast<double>(theirs.size());
    for (int order = 0; order < orders; ++order) {
      // An n-gram counts no more often than the reference has it.
      std::map<BleuWords, double> allowed = count_ngrams(theirs, order + 1);
      for (const auto& [ngram, count] : count_ngrams(ours, order + 1)) {
        all[order] += count;
        matched[order] += std::min(count, allowed[ngram]);
      }
    }
  }
  if (matched[0] == 0 || all.back() == 0) return 0;
  double log_bleu = std::min(1 - reference_length / all[0], 0.0), in_place_of_zero = 1;
  for (int order = 0; order < orders; ++order) {
    if (matched[order] == 0) matched[order] = in_place_of_zero /= 2;
    log_bleu += std::log(matched[order] / all[order]) / orders;
  }
  return 100 * std::exp(log_bleu);
}

}  // namespace clearhead
