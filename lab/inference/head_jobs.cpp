#include "lab/inference/head_jobs.hpp"

#include <cmath>

#include "lab/inference/patterns.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

constexpr int64_t longest_period = 48, trials = 2;

// All different, from `first` to first + choices − 1.
Window draw_tokens(int64_t count, int64_t first, int64_t choices, RandomKey key) {
  Window tokens;
  for (uint64_t draw = 0; std::ssize(tokens) < count; ++draw) {
    const int64_t token = first + key.below(choices, draw);
    if (std::count(tokens.begin(), tokens.end(), token) == 0) tokens.push_back(token);
  }
  return tokens;
}

// The mean weight that the queries from `first` on give to the key so many places back.
Tensor weight_at(const Tensor& patterns, int64_t first, int64_t back) {
  const Tensor places = arange(patterns.size(-1), DType::i64), queries = unsqueeze(places, 1);
  const Tensor counts = logical_and(queries - places == back, queries >= first);
  return sum(where(counts, patterns, 0), {2, 3}) / (patterns.size(-1) - first);
}

}  // namespace

NamedTensors score_head_jobs(const GPT& model, const Window& opening) {
  const GPTConfig& config = model.config();
  // A model of bytes has never seen most of them, so it gets those that can be printed.
  const bool is_bytes = config.vocabulary == byte_vocabulary;
  const int64_t first = is_bytes ? ' ' : 0, choices = is_bytes ? '~' - ' ' + 1 : config.vocabulary;
  const int64_t period =
      std::min({longest_period, choices - 1, (config.longest_text() - 1) / 2,
                config.window > 0 ? std::max<int64_t>(config.window, 4) : longest_period});
  const Tensor start =
      full({config.layers, config.heads}, period < 3 ? std::nan("") : 0, DType::f64);
  NamedTensors scores = {{"induction", start}, {"previous_token", start}, {"own_token", start}};
  for (int64_t trial = 0; trial < trials && period >= 3; ++trial) {
    // One more goes first, as a place for heads that have nothing to do.
    const Window drawn =
        draw_tokens(period + 1, first, choices, RandomKey(trial).fork("head jobs"));
    Window ids = drawn;
    ids.insert(ids.end(), drawn.begin() + 1, drawn.end());
    if (!opening.empty() && opening[0] < config.vocabulary) ids[0] = opening[0];
    const Tensor patterns = cat(attention_patterns(model, index_tensor(ids, {1, std::ssize(ids)})))
                                .to(Device::cpu)
                                .to(DType::f64);
    const auto add = [&](const char* name, int64_t first_query, int64_t back) {
      scores[name] = scores[name] + weight_at(patterns, first_query, back) / trials;
    };
    add("induction", period + 1, period - 1);
    add("previous_token", 2, 1);
    add("own_token", 1, 0);
  }
  return scores;
}

}  // namespace clearhead
