// One look inside a model, as it reads a text.
#pragma once

#include "nn/gpt.hpp"

namespace clearhead {

using Window = std::vector<int64_t>;

struct HeadMeasure {
  const char *name, *title;
  bool is_largest;  // over the text's rows, or else their mean
};

// What the model reports as it reads.
inline constexpr std::array text_measures = {
    HeadMeasure{"max_logit", "Max logit", true},
    HeadMeasure{"row_spread", "Row spread", true},
    HeadMeasure{"entropy", "Entropy, in nats", false},
    HeadMeasure{"first_token_weight", "Weight on the first token", false},
    HeadMeasure{"q_norm", "Length of q", false},
    HeadMeasure{"k_norm", "Length of k", false}};
// What lab/inference/head_jobs.hpp adds.
inline constexpr std::array job_measures = {
    HeadMeasure{"induction", "Induction score", false},
    HeadMeasure{"previous_token", "Previous-token score", false}};

// All on the CPU.
struct Inspection {
  std::string name;
  std::optional<int64_t> step = {};  // of a checkpoint
  int64_t tokens = 0, windows = 0, longest_window = 0;
  double loss = 0;          // the mean over each next token, so NaN for a text of one
  NamedTensors heads = {};  // each measure, as [layers, heads]
  std::vector<std::string> findings = {};
  double top_logit = 0;  // the mean size of the likeliest next token's logit
  DType dtype = DType::f32;
};

// Each window is read by itself. `progress` is told the share that is done.
Inspection inspect_model(const GPT& model, const std::vector<Window>& windows,
                         const std::function<void(double)>& progress = {});

// "logits" and "loss" of one window. The loss's gradient is added to each weight's grad().
NamedTensors differentiate(const GPT& model, const Window& ids);

}  // namespace clearhead
