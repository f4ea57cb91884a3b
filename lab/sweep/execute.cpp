#include "lab/sweep/execute.hpp"

#include <chrono>
#include <future>
#include <mutex>

#include "lab/report/report.hpp"
#include "lab/runs/run_folder.hpp"
#include "lab/support/console.hpp"
#include "lab/support/json_file.hpp"
#include "lab/sweep/sweep_file.hpp"
#include "lab/training/memory_estimate.hpp"

namespace clearhead {
namespace {

int64_t steps_left(const PlannedRun& run) {
  return run.has_ended() ? 0 : run.settings.steps - (run.summary ? run.summary->steps : 0);
}

struct Timing {
  double step_seconds;
  int64_t validation_size;
};

// The first two steps fill the allocator's cache and, on a GPU, record the graph.
Timing time_steps(const PlannedRun& run) {
  Trainer trainer(run.settings);
  const Tensors batch = trainer.task().batch(0, 0);
  std::array<double, 5> seconds{};
  for (double& taken : seconds) {
    const auto start = std::chrono::steady_clock::now();
    trainer.step(0, batch);
    taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return {(seconds[2] + seconds[3] + seconds[4]) / 3, trainer.validation_size()};
}

// A forward pass is about a third of a step.
double seconds_left(const PlannedRun& run, const Timing& timing) {
  const RunSetup& settings = run.settings;
  const int64_t validations =
      settings.eval_every > 0 ? (steps_left(run) - 1) / settings.eval_every + 1 : 1;
  return timing.step_seconds * (static_cast<double>(steps_left(run)) +
                                static_cast<double>(validations * timing.validation_size) /
                                    static_cast<double>(3 * settings.batch));
}

// Each worker takes the next run that is waiting.
class Workers {
 public:
  Workers(Sweep& sweep, const OutputFolder& folder, const SweepOptions& options)
      : sweep_(sweep), folder_(folder), options_(options) {
    int turn = 0;
    for (PlannedRun& run : sweep.runs) {
      if (run.has_ended() || turn++ % options.ranks.count() != options.ranks.rank()) continue;
      waiting_.push_back(&run);
      steps_to_do_ += static_cast<double>(steps_left(run));
    }
  }

  void work() {
    while (PlannedRun* run = take()) {
      std::optional<RunSummary> summary;
      std::string failure;
      try {
        summary = train_one(*run);
      } catch (const std::exception& error) {
        failure = folder_.named(error.what());
      }
      const std::lock_guard lock(mutex_);
      if (summary && summary->diverged())
        steps_done_ += static_cast<double>(run->settings.steps - summary->steps);
      run->summary = summary;
      run->failure = failure;
      options_.on_end(*run);
      if (options_.ranks.leads()) update_sweep_file();
    }
  }

 private:
  // The file lists every run, so writing it after each would take time quadratic in their number.
  // It gets a twentieth of the time at most, and is written again at the end.
  void update_sweep_file() {
    const auto start = std::chrono::steady_clock::now();
    if (start < next_update_) return;
    write_json(folder_ / "sweep.json", describe_sweep(sweep_));
    next_update_ = start + 20 * (std::chrono::steady_clock::now() - start);
  }

  PlannedRun* take() {
    const std::lock_guard lock(mutex_);
    return next_ < waiting_.size() && !options_.should_stop() ? waiting_[next_++] : nullptr;
  }

  RunSummary train_one(const PlannedRun& run) {
    Trainer trainer(run.settings);
    const auto count_step = [&](int64_t /*step*/, const Measurements& /*measured*/) {
      const std::lock_guard lock(mutex_);
      options_.on_progress(std::min(++steps_done_ / steps_to_do_, 1.0));
    };
    return train_into(
        folder_ / run.dir, trainer,
        {.resume = true,
         .should_stop = [&](int64_t /*steps_done*/) { return options_.should_stop(); },
         .observer = count_step,
         .write_page = write_own_report,
         .warn =
             [&](const std::string& text) { print_note("{}: {}\n", std::string(run.dir), text); }});
  }

  Sweep& sweep_;
  const OutputFolder& folder_;
  const SweepOptions& options_;
  std::mutex mutex_;
  std::vector<PlannedRun*> waiting_;
  size_t next_ = 0;
  std::chrono::steady_clock::time_point next_update_ = {};
  double steps_to_do_ = 0, steps_done_ = 0;
};

}  // namespace

// Counted over all the runs, ended or not, so that a sweep which is taken up again computes as it
// did.
int64_t share_machine(Sweep& sweep, int64_t threads, int64_t wanted) {
  int64_t jobs = std::min(wanted > 0 ? wanted : threads, std::ssize(sweep.runs));
  for (const PlannedRun& run : sweep.runs) {
    // The estimate is a lower bound, so leave as much again.
    const double fitting = host_memory_bytes() / (2 * least_training_bytes(run.settings));
    if (wanted == 0) jobs = std::clamp<int64_t>(static_cast<int64_t>(fitting), 1, jobs);
    if (run.settings.machine.device == Device::cuda) jobs = 1;
  }
  for (PlannedRun& run : sweep.runs)
    run.settings.machine.threads = std::max<int64_t>(threads / jobs, 1);
  return jobs;
}

double estimate_seconds(const Sweep& sweep, int64_t jobs) {
  std::map<Json, Timing> timings;
  std::vector<double> busy_until(jobs);
  for (const PlannedRun& run : sweep.runs) {
    if (run.has_ended()) continue;
    if (!timings.contains(run.variant)) timings[run.variant] = time_steps(run);
    *std::min_element(busy_until.begin(), busy_until.end()) +=
        seconds_left(run, timings[run.variant]);
  }
  return *std::max_element(busy_until.begin(), busy_until.end());
}

void run_sweep(Sweep& sweep, const OutputFolder& folder, const SweepOptions& options) {
  const Ranks& ranks = options.ranks;
  if (ranks.leads()) write_json(folder / "sweep.json", describe_sweep(sweep));
  ranks.wait_for_all();  // each has then seen the same runs waiting
  Workers workers(sweep, folder, options);
  std::vector<std::future<void>> jobs(options.jobs);
  for (std::future<void>& job : jobs) job = std::async(std::launch::async, [&] { workers.work(); });
  for (std::future<void>& job : jobs) job.get();
  ranks.wait_for_all();
  if (!ranks.leads()) return;
  for (PlannedRun& run : sweep.runs) {
    if (run.has_ended() || !run.failure.empty()) continue;
    run.summary = summary_if_whole(folder / run.dir);  // it was another rank's
    if (!run.summary && !options.should_stop()) run.failure = "its rank has printed why";
  }
  write_json(folder / "sweep.json", describe_sweep(sweep));
  for (const PlannedRun& run :
       sweep.runs) {  // a kill may have come between a summary and its report
    try {
      if (run.has_ended() && !std::filesystem::exists(folder / run.dir / "report.html"))
        write_own_report(folder / run.dir);
    } catch (const InputError& error) {
      print_note("{}\n", folder.named(error.what()));
    }
  }
  write_own_report(folder.path());
}

}  // namespace clearhead
