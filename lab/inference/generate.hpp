// Sampling from a model, a token at a time, with a cache.
#pragma once

#include "../../nn/gpt.hpp"
#include "../tokens/tokenizer.hpp"

namespace clearhead {

struct SamplingOptions {
  int64_t max_tokens = 200;
  double temperature = 1;  // 0 always takes the likeliest token
  int64_t top_k = 0;       // only the k likeliest; 0 for no limit
  double top_p = 1;        // only the fewest likeliest that add up to p
  int64_t seed = 0;
  std::vector<int64_t> end_tokens = {};        // any of these ends the text, and is no part of it
  std::function<void(int64_t)> on_token = {};  // told of each as soon as it is chosen
  std::function<void(const std::string&)> on_text = {};  // generate_text's, in whole characters
  int64_t start_tokens = 0;  // so many of the prompt's first tokens are never forgotten
};

void require_known_tokens(const GPT& model, const std::vector<int64_t>& ids);

// `draw` is uniform in [0, 1).
int64_t choose_token(const std::vector<double>& logits, const SamplingOptions& options,
                     double draw);

// Returns the tokens that follow the prompt, all of which is read. A model with learned positions
// refuses a prompt that is too long for them. When the text outgrows the model's positions, the
// oldest eighth of it is forgotten, unless the prompt was already longer or RoPE is dynamic.
std::vector<int64_t> generate(const GPT& model, std::vector<int64_t> prompt,
                              const SamplingOptions& options);

// The same from text to valid UTF-8. An empty prompt is the tokenizer's start token, or else an end
// token, or else a line end.
std::string generate_text(const GPT& model, std::string_view prompt,
                          const SamplingOptions& options = {}, const Tokenizer& tokenizer = {});

}  // namespace clearhead
