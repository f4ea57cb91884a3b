// A task is a model with its data and its loss. The command can train, resume, fork, sweep,
// evaluate and diagnose any task. examples/my_task.cpp is a whole one.
#pragma once

#include <filesystem>
#include <set>

#include "../../nn/plugin.hpp"
#include "../support/data_format.hpp"

namespace clearhead {

using Scores = std::map<std::string, double>;
using SmallFiles = std::map<std::string, std::string>;  // from a file's name to its contents
using Texts = std::vector<std::string>;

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

  // [examples], if `loss` is a weighted mean, as a mean over tokens weighs each sentence by its
  // length. The trainer then gives the parts of a batch, and of the validation set, those weights.
  virtual Tensor example_weights(const Tensors& /*batch*/) const { return {}; }
  // What a user should know about the data, such as how much of it was skipped.
  virtual Texts notes() const { return {}; }
  // For `sample`: the model's answer to each input.
  virtual Texts sample(const Texts& /*inputs*/) const { refuse("this run's task cannot sample"); }
  // For the report: the texts of the queries and of the keys of cross-attention, in one example.
  virtual std::pair<Texts, Texts> cross_attention_labels(const Tensors& /*example*/) const {
    return {};
  }
};

// The command's flags about text, for a task that lists them in TaskKind::text_flags.
struct TextFlags {
  std::string tokenizer = {};  // the tokenizer.json that --tokenizer names, if any
  int64_t vocabulary = 0;
  std::string encoding = "UTF-8";
  DataFormat data_format = DataFormat::automatic;
  std::string source_lang = {}, target_lang = {};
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
  TextFlags text = {};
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
  // The flags of TextFlags that it uses, such as "tokenizer". The others are refused.
  std::set<std::string> text_flags = {};
  // The command's other flags that it ignores, each with the reason. They are refused too.
  IdleFlags ignored_flags = {};
  // Those of its own flags that `sample` and `eval` can set again, such as the width of a beam.
  std::set<std::string> decoding_flags = {};
  // Those that only `eval` can set again, such as the size of an image.
  std::set<std::string> eval_flags = {};
};

using TaskKinds = std::vector<TaskKind>;

}  // namespace clearhead
