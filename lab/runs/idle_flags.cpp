#include "lab/runs/idle_flags.hpp"

#include "lab/data/documents.hpp"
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

// The flags that the chosen task has no use for.
IdleFlags idle_task_flags(const RunSetup& run) {
  IdleFlags idle;
  for (const TaskKind& kind : registered_tasks()) {
    for (const Flag& flag : kind.flags) {
      if (run.is_text()) idle[flag.name] = "it is for --task " + kind.name;
    }
  }
  if (run.is_text()) return idle;
  for (const char* flag : {"stories", "join-files", "encoding", "data-format", "text-field",
                           "token-type", "vocabulary", "untied", "init-std", "calibrate"}) {
    if (!run.task_flags.contains(flag)) idle[flag] = "it is for --task text";
  }
  idle.merge(IdleFlags(task_named(run.task).idle_flags));
  if (!task_named(run.task).reads_files)
    idle["data"] = idle["val-data"] = "this task reads no files";
  return idle;
}

IdleFlags idle_data_flags(const RunSetup& run) {
  Files files = files_at(run.data);
  for (const std::filesystem::path& file : files_at(run.val_data)) files.push_back(file);
  IdleFlags idle = idle_reading_flags(files, run.data_format);
  if (frame_of(run.tokens, {run.end_token()}).is_empty())
    idle["join-files"] = "this tokenizer puts nothing between files anyway";
  if (!run.join_files) idle.erase("join-files");
  if (!run.data.empty()) idle["stories"] = "--data takes the place of the built-in stories";
  return idle;
}

}  // namespace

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
  mark(model.learned_positions, {"qk-norm-order"}, "the model has no RoPE");
  mark(model.window >= model.longest_text(), {"window"}, "no sequence is longer than that window");
  mark(is_on("qk-clip") && is_on("sigma-reparam"), {"qk-clip", "sigma-reparam"},
       "--sigma-reparam would undo each clip of W_q and W_k by --qk-clip; choose one of them");
  return idle;
}

}  // namespace clearhead
