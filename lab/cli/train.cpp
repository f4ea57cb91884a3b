#include "lab/cli/stop_signal.hpp"
#include "lab/cli/terminal.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/report/report.hpp"
#include "lab/runs/run_folder.hpp"
#include "lab/runs/run_record.hpp"
#include "lab/support/json_file.hpp"
#include "tensor/backend.hpp"

namespace clearhead::cli {
namespace {

struct TrainRequest {
  // The flags are laid over the settings that are there.
  void parse(Invocation& call) {
    Settings table = {
        text_setting("out", out, "DIR", "the run folder to write").required(),
        switch_setting("resume", resume, "continue the run in --out, with its own settings"),
        text_setting("fork", fork, "DIR", "start from this run's checkpoint and settings"),
        whole_setting("stop-after", stop_after, {1}, "save and stop after this step")};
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

  std::string out, fork;
  bool resume = false;
  int64_t stop_after = 0;
  RunSetup settings;
};

TrainRequest read_request(Invocation& call) {
  TrainRequest request;
  request.settings.plugins = call.plugins;
  request.parse(call);
  const bool continues = request.resume && holds_run(request.out);
  if (continues || !request.fork.empty()) {
    request.settings = read_run_setup(
        continues ? std::filesystem::path(request.out) : request.parent(), call.plugins);
    const Preset preset_recorded = request.settings.preset;
    request.parse(call);
    require(request.settings.preset == preset_recorded,
            "--preset cannot change: the run's weights have their sizes");
  } else if (!request.settings.init.empty() || !request.settings.tokenizer.empty()) {
    request.settings.read_sources();
    request.parse(call);
  }
  request.settings.ranks = call.ranks;
  return request;
}

void introduce(const Trainer& trainer, const Corpus& corpus) {
  const RunSetup& run = trainer.settings();
  fmt::print(
      stderr, "Training {} parameters on {} tokens, on {}{}\n", trainer.model().parameter_count(),
      corpus.size(),
      trainer.ranks().count() > 1 ? fmt::format("{} ranks of ", trainer.ranks().count()) : "",
      backend(run.machine.device).description());
  warn_of_slow_bf16(run);
  // A forward pass is about a third of a step.
  if (run.eval_windows == 0 &&
      corpus.held_out_count() > 3 * run.batch * std::max<int64_t>(run.steps, 1000)) {
    fmt::print(stderr,
               "Validating on all {} held-out windows will take longer than training; "
               "--eval-windows takes fewer.\n",
               corpus.held_out_count());
  }
}

void print_outcome(const RunSummary& summary, const std::string& out) {
  for (const std::string& sentence : summary.diagnosis) fmt::print("{}", wrapped(sentence));
  switch (summary.status) {
    case RunStatus::finished:
      return fmt::print("val_loss {:.4f}, max logit {}, in {:.1f} s. See {}/report.html\n",
                        summary.val_loss, readable(summary.max_logit), summary.seconds, out);
    case RunStatus::diverged: return fmt::print("The run diverged. See {}/report.html\n", out);
    case RunStatus::interrupted:
      return fmt::print("Saved after step {}. To go on: ./run train --resume --out {}\n",
                        summary.steps, shell_word(out));
  }
}

}  // namespace

ExitStatus train(Invocation& call) {
  const TrainRequest request = read_request(call);
  const RunSetup settings = request.settings.resolved();
  Trainer trainer(settings);
  const Corpus corpus =
      load_corpus(settings.data, settings.encoding, settings.model.context, settings.tokens);
  if (call.ranks.leads()) introduce(trainer, corpus);

  catch_stop_signals();
  const auto should_stop = [&](int64_t steps_done) {
    return stop_was_asked() || (request.stop_after > 0 && steps_done >= request.stop_after);
  };
  const RunSummary summary =
      train_into(request.out, trainer, corpus,
                 {.resume = request.resume,
                  .fork = request.parent(),
                  .should_stop = should_stop,
                  .observer = progress_display("step", settings.steps),
                  .note = [](const std::string& text) { fmt::print(stderr, "{}\n", text); },
                  .write_page = write_own_report});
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
