#include "lab/runs/run.hpp"

#include <chrono>

#include "lab/training/probes.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

Measurements measured_step(Trainer& trainer, int64_t step, RunSummary& summary) {
  const RunSetup& run = trainer.settings();
  const Tensors batch = trainer.task().batch(run.seed, step - 1);
  const bool is_last = step == run.steps;
  const bool probes =
      run.probe_every > 0 && (step == 1 || is_last || is_due(step, run.probe_every));

  Measurements measured = probes ? probe(trainer, batch) : Measurements();
  if (step == 1 && run.initial_config)
    measured["initial_val_loss"] = full({}, trainer.validate().at("loss"), DType::f64);
  const std::optional<UpdateProbe> update =
      probes ? std::optional<UpdateProbe>(trainer) : std::nullopt;
  measured.merge(trainer.step(step - 1, batch));
  if (!Trainer::stepped(measured)) return measured;

  if (update) measured.merge(update->read(measured.at("lr").item()));
  if (const auto* adam = dynamic_cast<const AdamW*>(&trainer.optimizer());
      probes && adam != nullptr) {
    measured["adam_g2_over_v"] = adam->gradient_to_moment_ratio().to(Device::cpu);
  }
  if (is_last || is_due(step, run.eval_every)) {
    const Scores scores = trainer.validate();
    for (const auto& [name, score] : scores) measured["val_" + name] = full({}, score, DType::f64);
    if (is_last) summary.take(scores);
  }
  return measured;
}

}  // namespace

RunSummary train(Trainer& trainer, const StepObserver& observer, const StopCondition& should_stop,
                 int64_t steps_done) {
  const auto start = std::chrono::steady_clock::now();
  const RunSetup& run = trainer.settings();
  RunSummary summary{.steps = steps_done};
  const auto diverge = [&](const std::string& what, const std::string& why) {
    summary.status = RunStatus::diverged;
    summary.diagnosis = {fmt::format("{} was not finite: {}.", what, why)};
  };

  if (steps_done == run.steps) summary.take(trainer.validate());
  for (int64_t step = steps_done + 1; step <= run.steps; ++step) {
    if (trainer.ranks().sum(should_stop && should_stop(summary.steps) ? 1 : 0) > 0) {
      summary.status = RunStatus::interrupted;
      break;
    }
    const Measurements measured = measured_step(trainer, step, summary);
    if (observer) observer(step, measured);
    if (step == 1) summary.initial_loss = measured.at("loss").item();
    if (!Trainer::stepped(measured)) {
      diverge(fmt::format("Step {}", step),
              trainer.ranks().leads() ? trainer.explain_failed_step() : "");
      break;
    }
    summary.steps = step;
  }
  if (summary.steps == run.steps && !std::isfinite(summary.val_loss)) {
    diverge("The last validation",
            trainer.ranks().leads() ? trainer.explain_failed_validation() : "");
  }

  const Task& task = trainer.task();
  const Measurements held_out =
      trainer.measure(task.validation_batch(0, std::min(run.batch, task.validation_size())), false);
  if (held_out.contains("max_logit")) {
    summary.max_logit = amax(held_out.at("max_logit")).item();
    summary.entropy = mean(held_out.at("entropy")).item();
  }
  summary.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return summary;
}

}  // namespace clearhead
