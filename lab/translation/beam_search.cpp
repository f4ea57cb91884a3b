#include "lab/translation/beam_search.hpp"

#include <numeric>

namespace clearhead {
namespace {

struct Hypothesis {
  TokenIds tokens = {};
  double log_p = 0;
  int64_t parent = 0;  // its row in the last step
};

// One sentence's search. A hypothesis that finishes keeps its place, so the beam narrows to
// nothing.
class Beam {
 public:
  Beam(int64_t sentence, int64_t limit, const BeamOptions& options)
      : alive_{{.parent = sentence}},
        limit_(limit),
        width_(options.beam),
        length_penalty_(options.length_penalty) {}

  const std::vector<Hypothesis>& alive() const { return alive_; }
  const TokenIds& best() const { return best_; }

  // The hypotheses that are alive have the rows of `log_p` from `first_row` on.
  void extend(const double* log_p, int64_t first_row, int64_t vocabulary, int64_t end_token) {
    // From ln p to a row and a token. A NaN never gets in.
    std::multimap<double, std::pair<int64_t, int64_t>, std::greater<>> likeliest;
    double to_beat = -HUGE_VAL;
    for (int64_t row = first_row; row < first_row + std::ssize(alive_); ++row) {
      const double so_far = alive_[row - first_row].log_p, *next = log_p + row * vocabulary;
      for (int64_t token = 0; token < vocabulary; ++token) {
        if (!(so_far + next[token] > to_beat)) continue;
        likeliest.emplace(so_far + next[token], std::pair(row, token));
        if (std::ssize(likeliest) > width_) likeliest.erase(std::prev(likeliest.end()));
        if (std::ssize(likeliest) == width_) to_beat = likeliest.rbegin()->first;
      }
    }
    const std::vector<Hypothesis> before = std::exchange(alive_, {});
    for (const auto& [total, choice] : likeliest) {
      const auto [row, token] = choice;
      Hypothesis longer = {before[row - first_row].tokens, total, row};
      longer.tokens.push_back(token);
      if (token == end_token || std::ssize(longer.tokens) >= limit_) {
        finish(longer, end_token);
      } else {
        alive_.push_back(longer);
      }
    }
  }

 private:
  void finish(const Hypothesis& done, int64_t end_token) {
    --width_;
    const double score =
        done.log_p / std::pow((5 + static_cast<double>(done.tokens.size())) / 6, length_penalty_);
    if (score <= best_score_) return;
    best_score_ = score;
    best_ = done.tokens;
    std::erase(best_, end_token);
  }

  std::vector<Hypothesis> alive_;
  int64_t limit_, width_;
  double length_penalty_, best_score_ = -HUGE_VAL;
  TokenIds best_;
};

// The encoder runs once. The decoder reads one token at a step, and its cache follows the
// hypotheses.
std::vector<TokenIds> translate_together(const Translator& model,
                                         const std::vector<TokenIds>& sources,
                                         const BeamOptions& options) {
  const NoGrad only_decoding;
  const Tensor table = model.unit_table();
  KVCache cache;
  Pass pass{.cache = &cache};
  Memory memory =
      model.encode(table, padded_sentences(sources, model.end_token()).to(table.device()), pass);
  const NextToken next = [&](const std::vector<int64_t>& parents, const TokenIds& tokens) {
    const int64_t count = std::ssize(parents);
    const Tensor rows = index_tensor(parents, {count}, table.device());
    const auto chosen = [&](const Tensor& x) {
      const Tensor flat = reshape(x, {x.size(0), -1}).to(table.dtype());
      return reshape(embedding(flat, rows), x.shape().with(0, count)).to(x.dtype());
    };
    cache.choose_examples(rows);
    memory = {chosen(memory.states), chosen(memory.mask)};
    const Tensor previous = index_tensor(tokens, {count, 1}, table.device());
    return log_softmax(linear(model.decode(table, previous, memory, pass), table));
  };
  std::vector<int64_t> limits(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) limits[i] = 2 * std::ssize(sources[i]) + 50;
  return beam_search(next, limits, model.end_token(), options);
}

}  // namespace

std::vector<TokenIds> beam_search(const NextToken& next, const std::vector<int64_t>& limits,
                                  int64_t end_token, const BeamOptions& options) {
  require(options.beam >= 1, "a beam needs a width of at least 1, not {}", options.beam);
  std::vector<Beam> beams;
  for (int64_t i = 0; i < std::ssize(limits); ++i) beams.emplace_back(i, limits[i], options);
  while (true) {
    std::vector<int64_t> parents, tokens;
    for (const Beam& beam : beams) {
      for (const Hypothesis& each : beam.alive()) {
        parents.push_back(each.parent);
        tokens.push_back(each.tokens.empty() ? end_token : each.tokens.back());
      }
    }
    if (parents.empty()) break;
    const std::vector<double> log_p = next(parents, tokens).to_vector();
    int64_t row = 0;
    for (Beam& beam : beams) {
      const int64_t first_row = std::exchange(row, row + std::ssize(beam.alive()));
      beam.extend(log_p.data(), first_row, std::ssize(log_p) / std::ssize(parents), end_token);
    }
  }
  std::vector<TokenIds> best(beams.size());
  std::ranges::transform(beams, best.begin(), &Beam::best);
  return best;
}

Tensor padded_sentences(const std::vector<TokenIds>& sentences, int64_t end_token) {
  size_t length = 0;
  for (const TokenIds& sentence : sentences) length = std::max(length, sentence.size() + 1);
  TokenIds ids;
  for (const TokenIds& sentence : sentences) {
    ids.insert(ids.end(), sentence.begin(), sentence.end());
    ids.push_back(end_token);
    ids.insert(ids.end(), length - sentence.size() - 1, Translator::padding);
  }
  return index_tensor(ids, {std::ssize(sentences), static_cast<int64_t>(length)});
}

// Sentences of about the same length go together, since they also finish at about the same step.
std::vector<TokenIds> translate(const Translator& model, const std::vector<TokenIds>& sources,
                                const BeamOptions& options) {
  constexpr int64_t hypotheses_at_once = 128;
  std::vector<size_t> order(sources.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return sources[i].size(); });
  const size_t at_once =
      std::max<int64_t>(hypotheses_at_once / std::max<int64_t>(options.beam, 1), 1);
  std::vector<TokenIds> translations(sources.size());
  for (size_t first = 0; first < order.size(); first += at_once) {
    std::vector<TokenIds> some;
    for (size_t i = first; i < std::min(first + at_once, order.size()); ++i)
      some.push_back(sources[order[i]]);
    some = translate_together(model, some, options);
    for (size_t i = 0; i < some.size(); ++i) translations[order[first + i]] = some[i];
  }
  return translations;
}

}  // namespace clearhead
