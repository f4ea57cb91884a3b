#include "playground/experiment.hpp"

#include <cmath>

#include "autograd/engine.hpp"
#include "autograd/ops.hpp"
#include "nn/ops.hpp"
#include "nn/stories.hpp"
#include "tensor/create.hpp"

namespace clearhead::playground {
namespace {

constexpr int64_t batch_size = 32, context = 64, questions = 100;
// Every story is like "Ada wrote 48213. Ben typed 48213.\n".
constexpr int64_t story_length = 34, answer_start = 27, answer_end = 32;

GPTConfig config_with(QKNormForm form) {
  return {.layers = 1, .width = 128, .heads = 8, .mlp = 64, .context = context, .qk_norm = form};
}

// The last tenth of the stories is held out.
std::string_view stories(bool held_out) {
  static const std::string all = generate_copying_stories();
  const size_t split = all.size() * 9 / 10;
  return std::string_view(all).substr(held_out ? split : 0, held_out ? all.npos : split);
}

Tensor as_batch(const std::vector<int64_t>& text) {
  return index_tensor(text, {1, std::ssize(text)});
}

NamedTensors copy_of(NamedTensors tensors) {
  const NoGrad only_copying;
  for (auto& [name, x] : tensors) x = clone(x);
  return tensors;
}

// Returns the names that were not saved, which are those of a new QK-Norm's parameters.
std::vector<std::string> restore(const NamedTensors& destinations, const NamedTensors& saved) {
  NamedTensors known;
  std::vector<std::string> unknown;
  for (const auto& [name, x] : destinations) {
    if (saved.contains(name)) {
      known[name] = x;
    } else {
      unknown.push_back(name);
    }
  }
  copy_by_name(known, saved);
  return unknown;
}

}  // namespace

Experiment::Experiment(QKNormForm form, double learning_rate, uint64_t seed)
    : learning_rate_(learning_rate), seed_(seed) {
  start(form);
  save_checkpoint();
}

void Experiment::start(QKNormForm form) {
  optimizer_.reset();
  model_.emplace(config_with(form), seed_);
  optimizer_.emplace(model_->parameters(), AdamWOptions{.weight_decay = 1e-4 / learning_rate_});
}

void Experiment::save_checkpoint() {
  checkpoints_[step_] = {model_->config().qk_norm, copy_of(model_->weights()),
                         copy_of(optimizer_->state())};
}

// The learning rate rises in a line to its peak, and falls in a line to almost nothing.
double Experiment::scheduled_rate() const {
  const auto step = static_cast<double>(step_);
  if (step_ < warmup_steps) return learning_rate_ * (step + 1) / warmup_steps;
  return std::lerp(learning_rate_, 1e-5, (step - warmup_steps) / (total_steps - warmup_steps));
}

StepResult Experiment::train_one_step() {
  const RandomKey key = RandomKey(seed_).fork("batch").fork(step_);
  Pass pass{.statistics = true};
  const Tensor loss =
      model_->loss(random_sequences(stories(false), batch_size, context + 1, key), pass);
  optimizer_->zero_grad();
  backward(loss);
  const Tensor gradient_norm = optimizer_->clip_grad_norm(1);
  optimizer_->set_rate(scheduled_rate());
  optimizer_->step(isfinite(gradient_norm));
  if (++step_ % checkpoint_every == 0) save_checkpoint();
  return {loss.item(), amax(pass.metric("max_logit")).item(), mean(pass.metric("entropy")).item()};
}

void Experiment::switch_on(QKNormForm form, int64_t step) {
  const Checkpoint& saved = checkpoints_.at(step);
  start(form);
  restore(model_->weights(), saved.weights);
  optimizer_->restart(restore(optimizer_->state(), saved.optimizer));
  step_ = step;
  save_checkpoint();
}

GPT Experiment::model_at(int64_t step) const {
  const Checkpoint& saved = checkpoints_.at(step);
  GPT model(config_with(saved.form), seed_);
  model.load_weights(saved.weights);
  return model;
}

// A model writes the right answer exactly if each digit is its first choice after the right ones,
// so one pass over the whole stories is enough.
double Experiment::accuracy(int64_t step) const {
  const NoGrad only_reading;
  const std::string_view text = stories(true).substr(0, questions * story_length);
  const Tensor ids =
      index_tensor(std::vector<int64_t>(text.begin(), text.end()), {questions, story_length});
  const Tensor logits = model_at(step).forward(slice(ids, 1, 0, answer_end - 1));
  const Tensor digits = argmax(slice(logits, 1, answer_start - 1, answer_end - 1), -1);
  return sum(amin(digits == slice(ids, 1, answer_start, answer_end), {1})).item() / questions;
}

std::vector<int64_t> Experiment::answer(int64_t step, std::vector<int64_t> text,
                                        int64_t length) const {
  const NoGrad only_reading;
  const GPT model = model_at(step);
  for (int64_t i = 0; i < length; ++i)
    text.push_back(argmax(select(model.forward(as_batch(text)), 1, -1), -1).to_indices()[0]);
  return {text.end() - length, text.end()};
}

// With one layer, a row of attention affects only its own query's prediction. One backward pass
// through the sum of the losses therefore gives each row the gradient of its own loss.
AttentionTrace Experiment::trace(int64_t step, const std::vector<int64_t>& text) const {
  Tensor logits, weights;
  Stabiliser watcher;
  watcher.on_logits = [&](const Tensor& x, const Site&) { return logits = x; };
  watcher.on_weights = [&](const Tensor& x, const Site&) { return weights = x; };
  GPT model = model_at(step);
  model.add_stabiliser("watcher", std::move(watcher));
  const Tensor summed_loss = model.loss(as_batch(text)) * (std::ssize(text) - 1);
  const Tensors gradients = grad(summed_loss, {weights, logits});
  return {squeeze(logits, 0), squeeze(weights, 0), squeeze(gradients[0], 0),
          squeeze(gradients[1], 0)};
}

}  // namespace clearhead::playground
