#include "lab/cli/stop_signal.hpp"
#include "lab/cli/terminal.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/records/results.hpp"
#include "lab/report/prediction_figures.hpp"
#include "lab/runs/run_folder.hpp"
#include "lab/support/json_file.hpp"
#include "lab/sweep/execute.hpp"
#include "lab/sweep/sweep_file.hpp"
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

std::string state_of(const PlannedRun& run) {
  if (!run.failure.empty()) return "failed: " + run.failure;
  if (!run.summary) return "to do";
  const RunSummary& summary = *run.summary;
  if (summary.status == RunStatus::finished)
    return fmt::format("val_loss {:.4f}{}, max logit {}", summary.val_loss,
                       scores_text(summary.scores), readable(summary.max_logit));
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
  for (const PlannedRun& run : sweep.runs) rows.push_back({run.dir, state_of(run)});
  print_result("{}\n{}: about {}\n", table_text(rows), work_left(sweep, jobs),
               duration_text(seconds));
}

std::string three_decimals(double number) { return fmt::format("{:.3f}", number); }

std::string spread_text(const Spread& spread, std::string (*number)(double)) {
  if (spread.count == 0) return "-";
  return number(spread.mean) + (spread.count > 1 ? " ± " + number(spread.deviation) : "");
}

std::vector<std::string> cells_for(const std::vector<const RunResult*>& runs,
                                   const std::set<std::string>& scores) {
  std::vector<double> losses, logits;
  int diverged_count = 0, missing = 0;
  for (const RunResult* run : runs) {
    if (!run->has_ended()) {
      ++missing;
    } else if (run->diverged()) {
      ++diverged_count;
    } else {
      losses.push_back(run->val_loss);
      logits.push_back(run->max_logit);
    }
  }
  std::vector<std::string> cells = {spread_text(Spread::of(losses), three_decimals),
                                    spread_text(Spread::of(logits), readable)};
  for (const std::string& name : scores) {
    std::vector<double> values;
    for (const RunResult* run : runs) {
      if (run->scores.contains(name) && !run->diverged()) values.push_back(run->scores.at(name));
    }
    cells.push_back(spread_text(Spread::of(values), three_decimals));
  }
  if (diverged_count > 0)
    cells.push_back(fmt::format("{} of {} diverged", diverged_count, runs.size()));
  if (missing > 0) cells.push_back(fmt::format("{} of {} not done", missing, runs.size()));
  return cells;
}

void show_results(const SweepResults& sweep) {
  Rows results = {{"variant", "learning rate", "val_loss", "max logit"}};
  const std::set<std::string> scores = score_names(sweep);
  results[0].insert(results[0].end(), scores.begin(), scores.end());
  for (const SweepVariant& variant : sweep.variants) {
    for (const auto& [rate, runs] : variant.runs) {
      results.push_back({variant.name, fmt::format("{:g}", rate)});
      for (const std::string& cell : cells_for(runs, scores)) results.back().push_back(cell);
    }
  }
  print_result("\n{}\n", table_text(results));

  Rows ranking = {{"variant", "best loss", "mean loss", "learning-rate sensitivity"}};
  for (const SweepVariant* variant : ranked_by_mean_loss(sweep)) {
    ranking.push_back({variant->name});
    for (const BySeed& values :
         {variant->best_loss(), variant->mean_loss(), variant->sensitivity()})
      ranking.back().push_back(spread_text(spread_of(values), three_decimals));
  }
  if (ranking.size() > 1) {
    print_result(
        "{}{}\n", table_text(ranking),
        wrapped("Sensitivity is the mean loss over the learning rates less the best loss. A "
                "variant that "
                "is poor everywhere has a low one too, so the order is that of mean loss."));
  }
  for (const Json& ladder : sweep.predictions)
    print_result("{}\n", wrapped(reporting::draw_prediction(ladder).sentences));
  if (sweep.seed_count > 1) print_result("Means and standard deviations are over the seeds. ");
}

}  // namespace

Json carry_out_sweep(Invocation& call, std::string& out) {
  Setting::Words arm_texts;
  bool dry_run = false;
  int64_t jobs = 0, threads = 0;
  RunSetup base;
  base.plugins = call.plugins;
  RunSetup scratch = base;
  const Settings checked = sweepable(scratch);
  Arm shared;
  Settings table = {
      text_setting("out", out, "DIR",
                   "Directory for the runs; a sweep that is already there is continued")
          .required(),
      list_setting("arm", arm_texts, "'NAME: FLAGS'",
                   "A named set of flags that override the others; repeat it to compare recipes"),
      switch_setting("dry-run", dry_run, "Only list the runs and estimate their time"),
      whole_setting("jobs", jobs, {1, 1024},
                    "Number of runs to train at once (default: one for each thread)"),
      whole_setting("threads", threads, {1, 1024},
                    "Number of CPU threads (default: all that are available)")};
  append(table, shared.table(checked));
  call.parse(table);

  const Ranks& ranks = call.ranks;
  if (ranks.leads() && !std::filesystem::exists(out + "/sweep.json")) require_unused(out);
  std::vector<Arm> arms = parse_arms(arm_texts, shared, checked);
  keep_former_meanings(base, arms, out);
  Sweep sweep = plan_sweep(base, arms);
  const auto is_on_gpu = [](const PlannedRun& run) {
    return run.settings.machine.device == Device::cuda;
  };
  if (jobs > 1 && std::ranges::any_of(sweep.runs, is_on_gpu))
    call.refuse_idle({{"jobs", "a GPU takes one run at a time"}});
  if (ranks.leads() && sweep.sweeps("width") && !sweep.sweeps("heads") && !sweep.sweeps("mlp"))
    print_note(
        "--width scales nothing else: the number of heads and the MLP stay as they are. --ladder "
        "scales all three.\n");
  require_same_on_every_rank(ranks, sweep);
  jobs = share_machine(sweep, threads > 0 ? threads : thread_count(), jobs);
  for (const PlannedRun& run : sweep.runs) backend(run.settings.machine.device);  // is there a GPU?
  if (dry_run) {
    find_places(sweep, out);
    if (ranks.leads()) show_plan(sweep, jobs * ranks.count(), call.json);
    return {};
  }
  const OutputFolder folder(out, ranks.leads());
  folder.naming_errors([&] { find_places(sweep, folder.path()); });

  catch_stop_signals();
  const auto announce = [&](const PlannedRun& run) {
    end_progress();
    const std::string tally = ranks.count() > 1
                                  ? fmt::format("rank {}", ranks.rank())
                                  : fmt::format("{}/{}", sweep.ended(), sweep.runs.size());
    print_note("{}  {}  {}\n", tally, run.dir, state_of(run));
  };
  if (ranks.leads()) print_note("{}\n", work_left(sweep, jobs * ranks.count()));
  folder.naming_errors([&] {
    run_sweep(sweep, folder, {jobs, stop_was_asked, announce, share_display("sweep"), ranks});
  });
  out = folder.name();
  return ranks.leads() ? describe_sweep(sweep) : Json();
}

ExitStatus sweep(Invocation& call) {
  std::string out;
  const Json file = carry_out_sweep(call, out);
  if (file.is_null()) return done;
  const SweepResults results = results_of(file);
  if (call.json) {
    fmt::print("{}", json_line(file));
  } else {
    show_results(results);
    print_result("The report is in {}/report.html\n", out);
  }
  if (results.is_complete()) return done;
  print_note("Some runs are not done; the same command takes them up.\n");
  return failed;
}

}  // namespace clearhead::cli
