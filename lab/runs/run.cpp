#include "lab/runs/run.hpp"

#include <chrono>
#include <numbers>

#include "lab/training/probes.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

// Unlike a loss for each token, this can be compared between tokenizers. NaN if there is none.
double bits_per_byte(double loss, const RunSetup& run, const Corpus& corpus) {
  if (!run.has_tokenizer()) return NAN;
  if (run.tokens.is_bytes()) return loss / std::numbers::ln2;
  const std::optional<int64_t> end = run.end_token();  // which stands for no text
  double tokens = 0, bytes = 0;
  for (int64_t window = 0; window < validation_windows(run, corpus); ++window) {
    for (const double target :
         slice(corpus.held_out_windows(window, 1), 1, 1, run.model.context + 1).to_vector()) {
      const auto id = static_cast<int64_t>(target);
      ++tokens;
      if (id != end) bytes += static_cast<double>(run.tokens.bytes_of(id).size());
    }
  }
  return loss / std::numbers::ln2 * tokens / bytes;
}

Measurements measured_step(Trainer& trainer, const Corpus& corpus, int64_t step) {
  const RunSetup& run = trainer.settings();
  const Tensor windows = corpus.training_batch(run.batch, run.seed, step - 1);
  const bool is_last = step == run.steps;
  const bool probes =
      run.probe_every > 0 && (step == 1 || is_last || is_due(step, run.probe_every));

  Measurements measured = probes ? probe(trainer, windows) : Measurements();
  if (step == 1 && run.initial_config)
    measured["initial_val_loss"] = full({}, trainer.validation_loss(corpus), DType::f64);
  const std::optional<UpdateProbe> update =
      probes ? std::optional<UpdateProbe>(trainer) : std::nullopt;
  measured.merge(trainer.step(step - 1, windows));
  if (!Trainer::stepped(measured)) return measured;

  if (update) measured.merge(update->read(measured.at("lr").item()));
  if (const auto* adam = dynamic_cast<const AdamW*>(&trainer.optimizer());
      probes && adam != nullptr) {
    measured["adam_g2_over_v"] = adam->gradient_to_moment_ratio().to(Device::cpu);
  }
  if (is_last || is_due(step, run.eval_every)) {
    const double loss = trainer.validation_loss(corpus), bits = bits_per_byte(loss, run, corpus);
    measured["val_loss"] = full({}, loss, DType::f64);
    if (!std::isnan(bits)) measured["val_bits_per_byte"] = full({}, bits, DType::f64);
  }
  return measured;
}

}  // namespace

RunSummary train(Trainer& trainer, const Corpus& corpus, const StepObserver& observer,
                 const StopCondition& should_stop, int64_t steps_done) {
  const auto start = std::chrono::steady_clock::now();
  const RunSetup& run = trainer.settings();
  RunSummary summary{.steps = steps_done};
  const auto diverge = [&](const std::string& what, const std::string& why) {
    summary.status = RunStatus::diverged;
    summary.diagnosis = {fmt::format("{} was not finite: {}.", what, why)};
  };

  if (steps_done == run.steps) summary.val_loss = trainer.validation_loss(corpus);
  for (int64_t step = steps_done + 1; step <= run.steps; ++step) {
    if (trainer.ranks().sum(should_stop && should_stop(summary.steps) ? 1 : 0) > 0) {
      summary.status = RunStatus::interrupted;
      break;
    }
    const Measurements measured = measured_step(trainer, corpus, step);
    if (observer) observer(step, measured);
    if (step == 1) summary.initial_loss = measured.at("loss").item();
    if (!Trainer::stepped(measured)) {
      diverge(fmt::format("Step {}", step),
              trainer.ranks().leads() ? trainer.explain_failed_step() : "");
      break;
    }
    summary.steps = step;
    if (step == run.steps) summary.val_loss = measured.at("val_loss").item();
  }
  if (summary.steps == run.steps && !std::isfinite(summary.val_loss)) {
    diverge("The last validation",
            trainer.ranks().leads() ? trainer.explain_failed_validation(corpus) : "");
  }

  if (std::isfinite(summary.val_loss))
    summary.val_bits_per_byte = bits_per_byte(summary.val_loss, run, corpus);
  const Tensor windows = corpus.held_out_windows(0, std::min(run.batch, corpus.held_out_count()));
  const Measurements held_out = trainer.measure(windows, false);
  summary.max_logit = amax(held_out.at("max_logit")).item();
  summary.entropy = mean(held_out.at("entropy")).item();
  summary.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return summary;
}

}  // namespace clearhead
