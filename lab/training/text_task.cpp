#include "lab/training/text_task.hpp"

#include "autograd/ops.hpp"
#include "autograd/record.hpp"
#include "lab/data/documents.hpp"

namespace clearhead {
namespace {

GPT new_model(const RunSetup& run) {
  GPT model(run.model, run.seed);
  const NoGrad only_setting;
  for (const Parameter& parameter : model.parameters()) {
    if (parameter.role != Role::gain && run.init_std != GPTConfig::weight_deviation)
      parameter.value *= run.init_std / GPTConfig::weight_deviation;
  }
  return model;
}

}  // namespace

TextTask::TextTask(const RunSetup& settings)
    : run_(settings),
      model_(new_model(settings)),
      started_(
          start_model(model_, settings.initial_folder, settings.plugins, settings.plugin_flags)) {}

Scores TextTask::further_scores(double val_loss, int64_t count) const {
  if (!run_.has_tokenizer()) return {};
  const Corpus& corpus = run_.corpus();
  return {
      {"bits_per_byte", bits_per_byte(val_loss, corpus, corpus.training_size() + 1,
                                      count * run_.model.context, run_.tokens, run_.end_token())}};
}

std::unique_ptr<Task> make_task(const RunSetup& run) {
  if (run.is_text()) return std::make_unique<TextTask>(run);
  TaskSettings settings = {.blocks = {},
                           .width = run.model.width,
                           .context = run.model.context,
                           .batch = run.batch,
                           .seed = static_cast<uint64_t>(run.seed),
                           .data = run.files.training,
                           .val_data = run.files.validation,
                           .named = run.data,
                           .flags = run.task_flags,
                           .saved = run.initial_files,
                           .text = {run.task_tokenizer, run.vocabulary, run.encoding,
                                    run.data_format, run.source_lang, run.target_lang}};
  settings.named.insert(settings.named.end(), run.val_data.begin(), run.val_data.end());
  for (int64_t layer = 0; layer < run.model.layers; ++layer)
    settings.blocks.emplace_back(run.model.block(layer)).causal = false;
  manual_seed(run.seed);  // for layers that are given no key
  std::unique_ptr<Task> task = task_named(run.task).make(settings);
  require(task != nullptr && task->model().parameter_count() > 0,
          "the task {} needs a model with parameters", run.task);
  for (Stack* stack : task->stacks()) {
    add_plugins(*stack, run.plugins, run.plugin_flags);
    if (stack != &task->model())
      task->model().add_module("", *stack);  // to take in the stabilisers' parameters
  }
  return task;
}

}  // namespace clearhead
