// One of the playground's two models. It trains as in ./run demo, and it keeps a checkpoint every
// few steps, so that the page can look at any moment of the run or go back to it.
#pragma once

#include "nn/gpt.hpp"
#include "nn/optim/adamw.hpp"

namespace clearhead::playground {

constexpr int64_t total_steps = 300, warmup_steps = 50, checkpoint_every = 10;

struct StepResult {
  double loss, max_logit, entropy;
};

// Each is [heads, queries, keys]. The gradients are those of the loss of each query's next byte.
struct AttentionTrace {
  Tensor logits, weights, weight_gradients, logit_gradients;
};

class Experiment {
 public:
  Experiment(QKNormForm form, double learning_rate, uint64_t seed);

  StepResult train_one_step();
  // Goes back to a checkpoint and adds QK-Norm. All other weights keep their values and moments.
  void switch_on(QKNormForm form, int64_t step);

  // Each of these uses the model as it was at a checkpoint.
  double accuracy(int64_t step) const;  // the share of held-out numbers that it copies exactly
  std::vector<int64_t> answer(int64_t step, std::vector<int64_t> text, int64_t length) const;
  AttentionTrace trace(int64_t step, const std::vector<int64_t>& text) const;

 private:
  struct Checkpoint {
    QKNormForm form;
    NamedTensors weights, optimizer;
  };

  void start(QKNormForm form);
  void save_checkpoint();
  double scheduled_rate() const;
  GPT model_at(int64_t step) const;

  double learning_rate_;
  uint64_t seed_;
  int64_t step_ = 0;
  std::optional<GPT> model_;
  std::optional<AdamW> optimizer_;
  std::map<int64_t, Checkpoint> checkpoints_;
};

}  // namespace clearhead::playground
