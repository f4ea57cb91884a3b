#include "lab/runs/idle_flags.hpp"

#include "lab/data/documents.hpp"
#include "lab/data/parallel_text.hpp"
#include "lab/models/weight_files.hpp"
#include "lab/training/calibration.hpp"

namespace clearhead {
namespace {

bool has_new_gains(const RunSetup& run) {
  if (run.initial_folder.empty()) return false;
  const ModelDescription source = description_in(run.initial_folder, run.plugins);
  const Unfilled only_comparing;
  GPT ours(run.model), theirs(source.config);
  add_plugins(ours, run.plugins, run.plugin_flags);
  add_plugins(theirs, run.plugins, source.flags);
  return !new_gains(ours, theirs).empty();
}

Files all_files_of(const RunSetup& run) {
  Files files = files_at(run.data);
  for (const std::filesystem::path& file : files_at(run.val_data)) files.push_back(file);
  return files;
}

// The flags that the chosen task has no use for.
IdleFlags idle_task_flags(const RunSetup& run) {
  IdleFlags idle;
  for (const TaskKind& kind : registered_tasks()) {
    for (const Flag& flag : kind.flags) {
      if (run.is_text()) idle[flag.name] = "it is for --task " + kind.name;
    }
  }
  if (run.is_text()) {
    idle["source-lang"] = idle["target-lang"] = "it is for --task translate";
    return idle;
  }
  const TaskKind& kind = task_named(run.task);
  idle = kind.ignored_flags;
  idle.merge(idle_text_flags(kind, kind.text_flags.empty() ? Files() : all_files_of(run),
                             run.data_format));
  for (const char* flag : {"stories", "join-files", "untied", "init-std", "calibrate"})
    idle[flag] = "it is for --task text";
  for (const char* size : {"layers", "width", "heads", "mlp"}) {
    if (kind.defaults.contains(size))
      idle["preset"] = "this task has sizes of its own; set --layers, --width, --heads and --mlp";
  }
  if (!run.tokenizer.empty()) idle["vocabulary"] = "--tokenizer has a vocabulary of its own";
  for (const Flag& own : kind.flags) idle.erase(own.name);
  if (!kind.reads_files) idle["data"] = idle["val-data"] = "this task reads no files";
  return idle;
}

IdleFlags idle_data_flags(const RunSetup& run) {
  IdleFlags idle = idle_reading_flags(all_files_of(run), run.data_format);
  if (frame_of(run.tokens, {run.end_token()}).is_empty())
    idle["join-files"] = "this tokenizer puts nothing between files anyway";
  if (!run.join_files) idle.erase("join-files");
  if (!run.data.empty()) idle["stories"] = "--data takes the place of the built-in stories";
  return idle;
}

}  // namespace

IdleFlags idle_text_flags(const TaskKind& kind, const Files& files, DataFormat format) {
  IdleFlags idle;
  for (const char* flag :
       {"tokenizer", "vocabulary", "encoding", "data-format", "text-field", "token-type"}) {
    if (!kind.text_flags.contains(flag)) idle[flag] = "it is for --task text";
  }
  const bool has_json_lines =
      std::ranges::any_of(files, [&](const auto& file) { return is_parallel_json(file, format); });
  for (const char* flag : {"source-lang", "target-lang"}) {
    if (!has_json_lines)
      idle[flag] =
          "no file is read as JSON Lines; of two files or columns, the first is the source";
    if (!kind.text_flags.contains(flag)) idle[flag] = "it is for --task translate";
  }
  return idle;
}

IdleFlags idle_flags_of(const RunSetup& run) {
  IdleFlags idle = idle_task_flags(run);
  if (run.is_text()) idle.merge(idle_data_flags(run));
  idle.merge(run.machine.idle_flags(run.dtype == Precision::f32));
  const auto mark = [&](bool is_idle, std::initializer_list<const char*> flags,
                        const char* reason) {
    for (const char* flag : flags) {
      if (is_idle) idle.emplace(flag, reason);
    }
  };
  const auto is_on = [&](const char* plugin) {
    return run.plugin_flags.contains(plugin) && run.plugin_flags.at(plugin) != 0;
  };
  const GPTConfig& model = run.model;
  const bool is_trained = !run.initial_folder.empty();

  mark(run.schedule != ScheduleKind::wsd, {"cooldown"}, "it needs --schedule wsd");
  mark(run.schedule == ScheduleKind::constant ||
           (run.schedule == ScheduleKind::wsd && run.cooldown == 0),
       {"final-lr"}, "this schedule never lowers the learning rate");
  mark(run.warmup >= run.steps, {"schedule", "cooldown", "final-lr"},
       "the warm-up lasts for all of the steps");
  mark(run.optimizer == OptimizerKind::sgd, {"beta1", "beta2", "adam-eps"},
       "--optimizer sgd has no moments");
  mark(run.keep_every > run.steps, {"keep-every"}, "the run has fewer steps than that");
  mark(is_trained, {"init-std"}, "the weights come from a trained model");
  mark(run.initial_config && run.preset == Preset::tiny, {"preset"},
       "the sizes are those of the --init model; --context and --batch can still be set");
  mark(run.is_text() && run.calibrate > 0 && !has_new_gains(run), {"calibrate"},
       "it fits the gains that a new --qk-norm adds to a trained model, and there are none");
  mark(model.qk_norm == QKNormForm::none, {"qk-norm-order"}, "the model has no QK-Norm");
  mark(model.learned_positions, {"no-rope-every"}, "the model has no RoPE");
  mark(model.no_rope_every > model.layers, {"no-rope-every"},
       "the model has fewer layers than that");
  mark(model.learned_positions || model.no_rope_every == 1,
       {"qk-norm-order", "rope-base", "rope-scaling", "rope-factor", "rope-original-positions"},
       "the model has no RoPE (see --no-rope-every)");
  const RopeScaling::Kind scaling = model.rope_scaling.kind;
  mark(scaling == RopeScaling::Kind::none, {"rope-factor"}, "it needs --rope-scaling");
  mark(scaling == RopeScaling::Kind::none || scaling == RopeScaling::Kind::linear,
       {"rope-original-positions"}, "it needs --rope-scaling llama3, yarn or dynamic");
  mark(model.window >= model.longest_text(), {"window"}, "no sequence is longer than that window");
  mark(is_on("qk-clip") && is_on("sigma-reparam"), {"qk-clip", "sigma-reparam"},
       "--sigma-reparam would undo each clip of W_q and W_k by --qk-clip; choose one of them");
  return idle;
}

}  // namespace clearhead
