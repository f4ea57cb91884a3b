#include "lab/cli/stop_signal.hpp"
#include "lab/cli/terminal.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/report/report.hpp"
#include "lab/runs/idle_flags.hpp"
#include "lab/runs/run_folder.hpp"
#include "lab/runs/run_record.hpp"
#include "lab/support/json_file.hpp"
#include "lab/training/memory_estimate.hpp"
#include "tensor/backend.hpp"

namespace clearhead::cli {
namespace {

struct TrainRequest {
  // The flags are laid over the settings that are there.
  void parse(Invocation& call) {
    Settings table = {
        text_setting("out", out, "DIR", "Directory to write the run to").required(),
        switch_setting("resume", resume, "Continue the run in --out, with its own settings"),
        text_setting(
            "fork", fork, "DIR",
            "Start a new run from this run, or from a checkpoint-N in it, with its settings"),
        whole_setting("stop-after", stop_after, {1},
                      "Save and stop after this step, without changing the schedule")};
    append(table, settings.table());
    call.parse(table);
  }

  // The run folder, if it was its model that was named.
  std::filesystem::path parent() const {
    const std::filesystem::path above = (std::filesystem::path(fork) / "..").lexically_normal();
    return !holds_run(fork) && std::filesystem::exists(fork + "/model.safetensors")
               ? above
               : std::filesystem::path(fork);
  }

  // The folder in that run which has the weights.
  std::string checkpoint() const {
    const std::string name =
        (std::filesystem::path(fork) / "").lexically_normal().parent_path().filename();
    return !holds_run(fork) && name.starts_with("checkpoint-") ? name : "model";
  }

  std::string out, fork;
  bool resume = false;
  int64_t stop_after = 0;
  RunSetup settings;
};

// A scheduler repeats its whole command, and by then the model that it names may have moved. A run
// has its own copy, so the name matters only if it now stands for another model.
void keep_recorded_sources(RunSetup& run, const RunSetup& recorded) {
  if (run.init.empty() != recorded.init.empty() ||
      run.tokenizer.empty() != recorded.tokenizer.empty())
    return;
  if (run.init == recorded.init && run.tokenizer == recorded.tokenizer) return;
  const auto same_place = [](const std::string& given, const std::string& path) {
    return given == path ||
           (std::filesystem::absolute(given) / "").lexically_normal().parent_path() == path;
  };
  if (!same_place(run.init, recorded.init) || !same_place(run.tokenizer, recorded.tokenizer)) {
    RunSetup named = run;
    named.read_sources();
    run.source_hash = named.source_hash;
    if (run.source_hash != recorded.source_hash) return;
  }
  run.init = recorded.init;
  run.tokenizer = recorded.tokenizer;
}

// With flags that describe a run, --resume starts one if need be. Without, the name was mistyped.
void require_something_to_train(const Invocation& call, const std::string& out) {
  const std::set<std::string> say_nothing_of_the_run = {"out",        "resume",  "json",
                                                        "stop-after", "threads", "device"};
  require(!std::includes(say_nothing_of_the_run.begin(), say_nothing_of_the_run.end(),
                         call.given.begin(), call.given.end()),
          "there is no run in {} to resume; leave out --resume to start one", out);
}

// One kind of weight decay takes the place of the other that a run has recorded. But a scheduler
// may repeat a command of format 1, in which --weight-decay named the independent kind.
void replace_decay(RunSetup& run, const RunSetup& recorded, const Invocation& call,
                   bool continues) {
  const bool has_coupled = call.given.contains("weight-decay"),
             has_independent = call.given.contains("independent-decay");
  if (has_coupled == has_independent) return;
  const bool is_repeated = continues && recorded.began_in_format_1() &&
                           recorded.weight_decay == 0 &&
                           run.weight_decay == recorded.independent_decay;
  (has_independent || is_repeated ? run.weight_decay : run.independent_decay) = 0;
}

// A run's files are named by absolute paths, which break when a project is moved.
void require_data_in_place(const RunSetup& run, const Invocation& call) {
  for (const auto& [flag, paths] :
       {std::pair("data", run.data), std::pair("val-data", run.val_data)}) {
    for (const std::string& path : paths)
      require(
          call.given.contains(flag) || std::filesystem::exists(path),
          "cannot read {}, which the run was reading; if it has moved, give its new path with --{}",
          path, flag);
  }
}

// A fork of a run of format 1 reads its parent's data as the parent did, and other data as any new
// run does.
void choose_reader(RunSetup& fork, const std::filesystem::path& parent) {
  try {
    if (fork.read_text().hash() == read_run(parent).value("data_hash", "")) return;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): so it is not the parent's data
  }
  fork.first_format = run_format;
}

TrainRequest read_request(Invocation& call) {
  TrainRequest request;
  RunSetup& run = request.settings;
  run.plugins = call.plugins;
  if (const auto& words = call.arguments; std::ranges::count(words, "--help") > 0) {
    const auto task = std::find(words.begin(), words.end() - 1, "--task") + 1;
    if (task != words.end() && *task != "--help") run.task = *task;
    run.read_sources();  // so that the help has the task's own defaults
  }
  request.parse(call);
  const bool continues = request.resume && holds_run(request.out);
  if (request.resume && !continues) require_something_to_train(call, request.out);
  if (!continues && call.ranks.leads())
    require_unused(request.out, holds_run(request.out) ? ", or continue it with --resume" : "");
  if (continues || !request.fork.empty()) {
    const std::filesystem::path source =
        continues ? std::filesystem::path(request.out) : request.parent();
    const RunSetup recorded = run = read_run_setup(source, call.plugins);
    request.parse(call);
    require(run.task == recorded.task, "--task cannot change: the run is of the task {}",
            recorded.task);
    require(run.preset == recorded.preset,
            "--preset cannot change: the run's weights have their sizes");
    keep_recorded_sources(run, recorded);
    replace_decay(run, recorded, call, continues);
    require_data_in_place(run, call);
    if (!continues && run.began_in_format_1()) choose_reader(run, source);
    if (const auto saved = source / (continues ? "model" : request.checkpoint());
        std::filesystem::exists(saved))
      run.initial_folder = continues ? "" : saved;
  } else if (!run.is_text() || !run.init.empty() || !run.tokenizer.empty() || !run.family.empty()) {
    run.read_sources();
    request.parse(call);
  }
  run.ranks = call.ranks;
  if (!continues) call.refuse_idle(idle_flags_of(run.resolved()));
  return request;
}

void introduce(const Trainer& trainer) {
  const RunSetup& run = trainer.settings();
  print_note(
      "Training {} parameters on {}, on {}{}\n", trainer.model().parameter_count(),
      run.is_text() ? fmt::format("{} tokens", run.corpus().size()) : "the task " + run.task,
      trainer.ranks().count() > 1 ? fmt::format("{} ranks of ", trainer.ranks().count()) : "",
      backend(run.machine.device).description());
  if (run.initial_config)
    print_note("Fine-tuning with --lr {:g} --steps {} --batch {} --context {}\n", run.lr, run.steps,
               run.batch, run.model.context);
  for (const std::string& note : trainer.task().notes()) print_note("{}", wrapped(note));
  warn_of_slow_bf16(run);
  // A forward pass is about a third of a step.
  if (run.eval_windows == 0 &&
      trainer.validation_size() > 3 * run.batch * std::max<int64_t>(run.steps, 1000)) {
    print_note(
        "Validating on all {} validation sequences will take longer than training; "
        "--eval-windows takes fewer.\n",
        trainer.validation_size());
  }
}

void print_outcome(const RunSummary& summary, const std::string& out) {
  for (const std::string& sentence : summary.diagnosis) print_result("{}", wrapped(sentence));
  switch (summary.status) {
    case RunStatus::finished:
      return print_result(
          "val_loss {:.4f}{}{}{}, max logit {}, in {:.1f} s. See {}/report.html\n",
          summary.val_loss,
          std::isfinite(summary.val_bits_per_byte)
              ? fmt::format(" ({:.3f} bits a byte)", summary.val_bits_per_byte)
              : "",
          std::isfinite(summary.initial_val_loss)
              ? fmt::format(", from {:.4f} before training", summary.initial_val_loss)
              : "",
          scores_text(summary.scores), readable(summary.max_logit), summary.seconds, out);
    case RunStatus::diverged: return print_result("The run diverged. See {}/report.html\n", out);
    case RunStatus::interrupted:
      return print_result("Saved after step {}. To go on: ./run train --resume --out {}\n",
                          summary.steps, shell_word(out));
  }
}

}  // namespace

ExitStatus train(Invocation& call) {
  const TrainRequest request = read_request(call);
  require_enough_memory(request.settings.resolved());
  const RunSetup settings = request.settings.with_data();
  Trainer trainer(settings);
  catch_stop_signals();
  if (call.ranks.leads()) introduce(trainer);

  const auto should_stop = [&](int64_t steps_done) {
    return stop_was_asked() || (request.stop_after > 0 && steps_done >= request.stop_after);
  };
  const RunSummary summary =
      train_into(request.out, trainer,
                 {.resume = request.resume,
                  .fork = request.parent(),
                  .should_stop = should_stop,
                  .observer = progress_display("step", settings.steps),
                  .note = [](const std::string& text) { print_note("{}\n", text); },
                  .write_page = write_own_report,
                  .fork_checkpoint = request.checkpoint()});
  end_progress();

  if (call.json) {
    fmt::print("{}", json_line(summary.to_json()));
  } else {
    print_outcome(summary, request.out);
  }
  if (summary.status == RunStatus::interrupted && stop_was_asked()) return failed;
  return summary.diverged() ? diverged : done;
}

}  // namespace clearhead::cli
