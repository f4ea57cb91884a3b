#include "lab/cli/stop_signal.hpp"
#include "lab/cli/terminal.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/report/prediction_figures.hpp"
#include "lab/runs/run_folder.hpp"
#include "lab/support/json_file.hpp"
#include "lab/sweep/execute.hpp"
#include "lab/sweep/prediction.hpp"
#include "lab/sweep/results.hpp"
#include "tensor/backend.hpp"
#include "tensor/threads.hpp"

namespace clearhead::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

// Every run flag but --threads, which is the whole sweep's.
Settings sweepable(RunSetup& scratch) {
  Settings table = scratch.table();
  std::erase_if(table, [](const Setting& setting) { return setting.name == "threads"; });
  return table;
}

// "NAME: flags", laid over the flags that all the arms share.
Arm parse_arm(const std::string& text, Arm arm, const Settings& checked) {
  const size_t colon = text.find(':');
  arm.name = text.substr(0, colon);
  arm.name.erase(arm.name.find_last_not_of(' ') + 1).erase(0, arm.name.find_first_not_of(' '));
  require(colon != std::string::npos && !arm.name.empty() && !arm.name.starts_with("--") &&
              arm.name.size() <= 64,
          "--arm takes a name of up to 64 bytes, a colon and flags, as in 'capped: --softcap 50', "
          "not \"{}\"",
          text);
  Invocation flags = {"sweep", "", split_words(text.substr(colon + 1)), {}};
  reading("--arm " + arm.name, [&] { flags.parse(arm.table(checked)); });
  return arm;
}

std::vector<Arm> parse_arms(const Setting::Words& texts, const Arm& shared,
                            const Settings& checked) {
  if (texts.empty()) return {shared};
  std::vector<Arm> arms;
  std::set<std::string> names;
  for (const std::string& text : texts) {
    const Arm& arm = arms.emplace_back(parse_arm(text, shared, checked));
    require(names.insert(arm.name).second, "two arms are named {}", arm.name);
  }
  return arms;
}

std::string state_of(const SweepRun& run) {
  if (!run.failure.empty()) return "failed: " + run.failure;
  if (!run.summary) return "to do";
  const RunSummary& summary = *run.summary;
  if (summary.status == RunStatus::finished)
    return fmt::format("val_loss {:.4f}, max logit {}", summary.val_loss,
                       readable(summary.max_logit));
  return fmt::format("{} after step {}", summary.status_name(), summary.steps);
}

std::string work_left(const Sweep& sweep, int64_t jobs) {
  return fmt::format("{} of {} runs to do, {} at a time", sweep.runs.size() - sweep.ended(),
                     sweep.runs.size(), jobs);
}

void show_plan(const Sweep& sweep, int64_t jobs, bool json) {
  const double seconds = estimate_seconds(sweep, jobs);
  if (json) {
    Json plan = describe_sweep(sweep);
    plan.update({{"jobs", jobs}, {"estimated_seconds", seconds}});
    return fmt::print("{}", json_line(plan));
  }
  Rows rows;
  for (const SweepRun& run : sweep.runs) rows.push_back({run.dir, state_of(run)});
  print_result("{}\n{}: about {}\n", table_text(rows), work_left(sweep, jobs),
               duration_text(seconds));
}

std::string three_decimals(double number) { return fmt::format("{:.3f}", number); }

std::string spread_text(const Spread& spread, std::string (*number)(double)) {
  if (spread.count == 0) return "-";
  return number(spread.mean) + (spread.count > 1 ? " ± " + number(spread.deviation) : "");
}

std::vector<std::string> cells_for(const std::vector<const SweepRun*>& runs) {
  std::vector<double> losses, logits;
  int diverged_count = 0, missing = 0;
  for (const SweepRun* run : runs) {
    if (!run->summary || !run->has_ended()) {
      ++missing;
    } else if (run->summary->diverged()) {
      ++diverged_count;
    } else {
      losses.push_back(run->summary->val_loss);
      logits.push_back(run->summary->max_logit);
    }
  }
  std::vector<std::string> cells = {spread_text(Spread::of(losses), three_decimals),
                                    spread_text(Spread::of(logits), readable)};
  if (diverged_count > 0)
    cells.push_back(fmt::format("{} of {} diverged", diverged_count, runs.size()));
  if (missing > 0) cells.push_back(fmt::format("{} of {} not done", missing, runs.size()));
  return cells;
}

void show_results(const Sweep& sweep) {
  Rows results = {{"variant", "rate", "val_loss", "max logit"}};
  Rows sensitivities = {{"variant", "learning-rate sensitivity"}};
  for (const Curve& curve : curves_of(sweep)) {
    const std::string label = label_in(sweep, curve.variant);
    for (const auto& [rate, runs] : curve.runs) {
      results.push_back({label, fmt::format("{:g}", rate)});
      for (const std::string& cell : cells_for(runs)) results.back().push_back(cell);
    }
    if (curve.runs.size() > 1)
      sensitivities.push_back({label, spread_text(curve.sensitivity(), three_decimals)});
  }
  print_result("\n{}\n", table_text(results));
  if (sensitivities.size() > 1) print_result("{}\n", table_text(sensitivities));
  for (const Json& ladder : predict(sweep))
    print_result("{}\n", wrapped(reporting::draw_prediction(ladder).sentences));
  if (sweep.sweeps("seed")) print_result("Means and standard deviations are over the seeds. ");
}

}  // namespace

std::optional<Sweep> carry_out_sweep(Invocation& call, std::string& out) {
  Setting::Words arm_texts;
  bool dry_run = false;
  int64_t jobs = 0, threads = 0;
  RunSetup base;
  base.plugins = call.plugins;
  RunSetup scratch = base;
  const Settings checked = sweepable(scratch);
  Arm shared;
  Settings table = {
      text_setting("out", out, "DIR", "the folder for the runs; a sweep there is continued")
          .required(),
      list_setting("arm", arm_texts, "'NAME: FLAGS'", "a named recipe, laid over the other flags"),
      switch_setting("dry-run", dry_run, "only list the runs, and estimate the time"),
      whole_setting("jobs", jobs, {1, 1024}, "runs at a time (one for each thread)"),
      whole_setting("threads", threads, {1, 1024}, "CPU threads in all (all that are available)")};
  append(table, shared.table(checked));
  call.parse(table);

  const Ranks& ranks = call.ranks;
  if (ranks.leads() && !std::filesystem::exists(out + "/sweep.json")) require_unused(out);
  keep_former_values(base, out);
  Sweep sweep = plan_sweep(base, parse_arms(arm_texts, shared, checked));
  if (ranks.leads() && sweep.sweeps("width") && !sweep.sweeps("heads") && !sweep.sweeps("mlp"))
    print_note(
        "--width scales nothing else: the number of heads and the MLP stay as they are. --ladder "
        "scales all three.\n");
  require_same_on_every_rank(ranks, sweep);
  jobs = share_machine(sweep, threads > 0 ? threads : thread_count(), jobs);
  for (const SweepRun& run : sweep.runs) backend(run.settings.machine.device);  // is there a GPU?
  const std::optional<File> lock =
      dry_run || !ranks.leads() ? std::nullopt : std::optional(lock_folder(out));
  find_places(sweep, out);
  if (dry_run) {
    if (ranks.leads()) show_plan(sweep, jobs * ranks.count(), call.json);
    return std::nullopt;
  }

  catch_stop_signals();
  const auto announce = [&](const SweepRun& run) {
    end_progress();
    const std::string tally = ranks.count() > 1
                                  ? fmt::format("rank {}", ranks.rank())
                                  : fmt::format("{}/{}", sweep.ended(), sweep.runs.size());
    print_note("{}  {}  {}\n", tally, run.dir, state_of(run));
  };
  if (ranks.leads()) print_note("{}\n", work_left(sweep, jobs * ranks.count()));
  run_sweep(sweep, out, {jobs, stop_was_asked, announce, share_display("sweep"), ranks});
  return ranks.leads() ? std::optional(std::move(sweep)) : std::nullopt;
}

ExitStatus sweep(Invocation& call) {
  std::string out;
  const std::optional<Sweep> carried_out = carry_out_sweep(call, out);
  if (!carried_out) return done;
  const Sweep& sweep = *carried_out;
  const bool is_complete = sweep.ended() == sweep.runs.size();
  if (call.json) {
    fmt::print("{}", json_line(describe_sweep(sweep)));
  } else {
    show_results(sweep);
    print_result("The report is in {}/report.html\n", out);
  }
  if (!is_complete) print_note("Some runs are not done; the same command takes them up.\n");
  return is_complete ? done : failed;
}

}  // namespace clearhead::cli
