#include "lab/inference/generate.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "autograd/ops.hpp"
#include "autograd/record.hpp"
#include "lab/support/text.hpp"
#include "tensor/create.hpp"

namespace clearhead {

void require_known_tokens(const GPT& model, const std::vector<int64_t>& ids) {
  for (const int64_t id : ids) {
    require(0 <= id && id < model.config().vocabulary,
            "the model has the tokens 0 to {}, and no token {}", model.config().vocabulary - 1, id);
  }
}

int64_t choose_token(const std::vector<double>& logits, const SamplingOptions& options,
                     double draw) {
  require(options.temperature >= 0 && options.top_k >= 0 && options.top_p >= 0,
          "sampling: the temperature, top-k and top-p cannot be negative");
  const auto is_usable = [](double x) { return x < HUGE_VAL; };
  require(!logits.empty() && std::all_of(logits.begin(), logits.end(), is_usable),
          "sampling: the model's logits are not finite");
  if (options.temperature == 0)
    return std::max_element(logits.begin(), logits.end()) - logits.begin();
  const double largest = *std::max_element(logits.begin(), logits.end());
  require(largest > -HUGE_VAL, "sampling: every logit is −∞");
  const auto weight = [&](int64_t token) {
    return std::exp((logits[token] - largest) / options.temperature);
  };
  const auto is_likelier = [&](int64_t a, int64_t b) {
    return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
  };

  std::vector<int64_t> ranked(logits.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  if (options.top_k > 0 && options.top_k < std::ssize(ranked)) {
    std::partial_sort(ranked.begin(), ranked.begin() + options.top_k, ranked.end(), is_likelier);
    ranked.resize(options.top_k);
  }
  double total = 0;
  for (const int64_t token : ranked) total += weight(token);

  // The tokens are put in order only until they add up to what is needed, which is usually soon.
  const double needed = options.top_p < 1 ? options.top_p * total : draw * total;
  std::vector<double> cumulative;
  for (size_t count = 64;
       cumulative.size() < ranked.size() && (cumulative.empty() || cumulative.back() <= needed);
       count *= 16) {
    const auto start = ranked.begin() + std::ssize(cumulative),
               end = ranked.begin() + std::min(count, ranked.size());
    std::nth_element(start, end - 1, ranked.end(), is_likelier);
    std::sort(start, end, is_likelier);
    for (auto token = start; token != end; ++token)
      cumulative.push_back((cumulative.empty() ? 0 : cumulative.back()) + weight(*token));
  }
  const auto last =
      std::lower_bound(cumulative.begin(), cumulative.end() - 1, options.top_p * total);
  const double target = options.top_p < 1 ? draw * *last : needed;
  return ranked[std::upper_bound(cumulative.begin(), last, target) - cumulative.begin()];
}

std::vector<int64_t> generate(const GPT& model, std::vector<int64_t> prompt,
                              const SamplingOptions& options) {
  require(!prompt.empty(), "generate: needs at least one token to continue from");
  const NoGrad only_decoding;
  const GPTConfig& config = model.config();
  const int64_t context = config.longest_text();
  const bool fits = std::ssize(prompt) <= context;
  require(fits || !config.learned_positions,
          "the prompt has {} tokens, and this model can read at most {}; shorten the prompt",
          prompt.size(), context);
  const bool slides = fits && config.rope_scaling.kind != RopeScaling::Kind::dynamic;
  const int64_t kept = std::clamp<int64_t>(options.start_tokens, 0, context / 2);
  const RandomKey key = RandomKey(options.seed).fork("sampling");
  std::vector<int64_t> in_view = std::move(prompt), tokens;
  KVCache cache;
  for (int64_t made = 0; made < options.max_tokens; ++made) {
    // What is cached was computed with the oldest tokens in view, so it cannot just slide.
    if (slides && std::ssize(in_view) > context) {
      in_view.erase(in_view.begin() + kept,
                    in_view.begin() + kept + std::max<int64_t>(context / 8, 1));
      cache = {};
    }
    const auto unseen = std::span(in_view).subspan(cache.length());
    Pass pass{.cache = &cache, .last_logits_only = true};
    const Tensor logits =
        model.forward(index_tensor(unseen, {1, std::ssize(unseen)}, model.device()), pass);
    const int64_t token = choose_token(logits.to_vector(), options, key.uniform(made));
    if (std::count(options.end_tokens.begin(), options.end_tokens.end(), token) > 0) break;
    in_view.push_back(token);
    tokens.push_back(token);
    if (options.on_token) options.on_token(token);
  }
  return tokens;
}

std::string generate_text(const GPT& model, std::string_view prompt, const SamplingOptions& options,
                          const Tokenizer& tokenizer) {
  require(!tokenizer.is_bytes() || model.config().vocabulary == byte_vocabulary,
          "this model has {} tokens, so its text is not bytes, and needs its tokenizer",
          model.config().vocabulary);
  std::vector<int64_t> ids = tokenizer.encode_prompt(prompt);
  if (ids.empty())
    ids = options.end_tokens.empty() ? tokenizer.encode("\n") : std::vector{options.end_tokens[0]};
  require_known_tokens(model, ids);

  // Some tokenizers put a space before a text, which is no part of it.
  bool starts_text = std::ranges::all_of(ids, [&](int64_t id) { return tokenizer.is_added(id); });
  std::string text;
  WholeCharacters characters;
  SamplingOptions streaming = options;
  streaming.start_tokens = std::max(options.start_tokens, std::ssize(tokenizer.opening()));
  streaming.on_token = [&](int64_t id) {
    std::string bytes = tokenizer.bytes_of(id);
    if (std::exchange(starts_text, false) && tokenizer.decode({id}) != valid_utf8(bytes))
      bytes.erase(0, 1);
    const std::string piece = characters.add(bytes);
    text += piece;
    if (options.on_token) options.on_token(id);
    if (options.on_text) options.on_text(piece);
  };
  generate(model, ids, streaming);
  return text;
}

}  // namespace clearhead
