// The default task: a GPT learns to predict the next token.
#pragma once

#include "lab/training/inheritance.hpp"
#include "lab/training/run_setup.hpp"

namespace clearhead {

// A batch is one tensor of ids, [batch, context + 1].
class TextTask : public Task {
 public:
  // The settings must be resolved, and must outlive the task.
  explicit TextTask(const RunSetup& settings);

  GPT& model() override { return model_; }
  const GPT& gpt() const { return model_; }
  std::vector<Stack*> stacks() override { return {&model_}; }
  Tensors batch(uint64_t seed, int64_t step) const override {
    return {run_.corpus().training_batch(run_.batch, seed, step)};
  }
  Tensor loss(const Tensors& batch, Pass& pass) const override {
    return model_.loss(batch[0], pass);
  }
  int64_t validation_size() const override { return run_.corpus().held_out_count(); }
  Tensors validation_batch(int64_t first, int64_t count) const override {
    return {run_.corpus().held_out_windows(first, count)};
  }
  // bits_per_byte, if the tokens' bytes are known.
  Scores further_scores(double val_loss, int64_t count) const override;

  // The plugins that the model needs, and the weights that it took from the settings'
  // initial_folder.
  const Started& started() const { return started_; }

 private:
  const RunSetup& run_;
  GPT model_;
  Started started_;
};

// Makes the task that the settings name, with the stabilisers that they switch on.
std::unique_ptr<Task> make_task(const RunSetup& settings);

}  // namespace clearhead
