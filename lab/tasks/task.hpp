// A task is a model with its data and its loss. The command can train, resume, fork, sweep,
// evaluate and diagnose any task. examples/my_task.cpp is a whole one.
#pragma once

#include <filesystem>

#include "../../nn/plugin.hpp"

namespace clearhead {

using Scores = std::map<std::string, double>;
using SmallFiles = std::map<std::string, std::string>;  // from a file's name to its contents

// A batch is a list of tensors whose first axes count its examples. Make batches on the CPU. The
// trainer moves them to the device, and may give `loss` a few of their examples at a time.
class Task {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  virtual Module& model() = 0;
  // The model's stacks, which get the stabilisers that flags switch on. They must all have the same
  // number of heads.
  virtual std::vector<Stack*> stacks() { return {}; }

  // The same seed and step must give the same batch, which is what makes resuming exact.
  virtual Tensors batch(uint64_t seed, int64_t step) const = 0;
  // The mean over the examples. Report each score, as a mean too, with pass.report.
  virtual Tensor loss(const Tensors& batch, Pass& pass) const = 0;

  virtual int64_t validation_size() const = 0;
  virtual Tensors validation_batch(int64_t first, int64_t count) const = 0;
  // Scores that are not means over examples, for the first `count` validation examples.
  virtual Scores further_scores(double /*val_loss*/, int64_t /*count*/) const { return {}; }

  // What the model needs besides its weights, such as a tokenizer or the names of its classes.
  // These files go into each checkpoint, and come back as TaskSettings::saved.
  virtual SmallFiles files() const { return {}; }
};

// What the command's flags ask of a task.
struct TaskSettings {
  // One for each of --layers, from --width, --heads, --qk-norm and the other flags of the model.
  // They are not causal.
  std::vector<BlockOptions> blocks;
  int64_t width, context, batch;
  uint64_t seed;  // for the first weights
  // The files of --data and --val-data, with folders expanded. No file is in both.
  std::vector<std::filesystem::path> data, val_data;
  std::vector<std::string> named = {};  // --data and --val-data as they were given
  FlagValues flags = {};
  // What Task::files gave, when a run is resumed, forked or used. The model must then come from
  // these files, because `data` is empty unless it will be trained on.
  SmallFiles saved = {};
};

struct TaskKind {
  std::string name;  // for --task
  std::function<std::unique_ptr<Task>(const TaskSettings&)> make;
  std::vector<std::string> scores = {};  // which `loss` reports, such as accuracy
  std::vector<Flag> flags = {};          // the task's own
  // For the command's flags, such as {"lr", "3e-3"}.
  std::map<std::string, std::string> defaults = {};
  bool reads_files = false;  // or else --data is refused
  // Set this if the examples do not affect one another and `loss` changes no member. CPU threads
  // then each take a part of the batch, which is faster for a small model.
  bool splits_batch = false;
  // Makes the task with made-up data and a few hundred weights, for `gradcheck`.
  std::function<std::unique_ptr<Task>()> make_smallest = {};
  // The command's flags that the task ignores, each with the reason. They are refused.
  std::map<std::string, std::string> idle_flags = {};
};

using TaskKinds = std::vector<TaskKind>;

}  // namespace clearhead
