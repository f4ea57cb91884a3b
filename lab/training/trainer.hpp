// A model, its optimizer, and one step of training.
#pragma once

#include "lab/data/corpus.hpp"
#include "lab/training/inheritance.hpp"
#include "lab/training/packed_metrics.hpp"
#include "lab/training/run_setup.hpp"
#include "nn/optim.hpp"

namespace clearhead {

// The name of a tensor that holds a NaN or an infinity. Empty if none does.
std::string first_not_finite(const NamedTensors& tensors);

int64_t validation_windows(const RunSetup& settings, const Corpus& corpus);

// Under MPI, every rank has one and makes the same calls with the same windows, of which each takes
// its share. Only the two that explain a failure are for one rank alone.
class Trainer {
 public:
  explicit Trainer(const RunSetup& settings);
  Trainer(const Trainer&) = delete;  // the recorded step points at this object
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer() = default;

  // Update number `step`, from 0, on windows [batch, context + 1]. Returns lr, loss, grad_norm,
  // max_logit, entropy and whatever else was reported, all from before the update. If the loss or
  // a gradient is not finite, the weights are left alone; stepped() tells.
  Measurements step(int64_t step, const Tensor& windows);
  static bool stepped(const Measurements& measured);

  // The metrics of a pass over any number of windows, with no dropout and no update.
  Measurements measure(const Tensor& windows, bool probes) const;
  // In nats for each token, over the held-out windows.
  double validation_loss(const Corpus& corpus) const { return validation_loss(corpus, ranks()); }

  // Runs the last step's passes again, or the validation, and says which op first went wrong.
  std::string explain_failed_step() const;
  std::string explain_failed_validation(const Corpus& corpus) const;

  // For timing them. Call it before the first step.
  void leave_out_statistics() { statistics_ = false; }

  const RunSetup& settings() const { return settings_; }
  const Ranks& ranks() const { return settings_.ranks; }
  const GPT& model() const { return model_; }
  const Optimizer& optimizer() const { return *optimizer_; }
  double rate_factor(Role role) const;  // that the stabilisers ask for
  // The plugins that the model cannot be loaded without.
  const Plugins& needed_plugins() const { return started_.needed; }
  // From the settings' initial_folder.
  const Inheritance& inherited() const { return started_.inherited; }

 private:
  Pass accumulate_gradients(int64_t first_part, int64_t parts, int64_t shares) const;
  void update(Pass whole);
  void prepare_step();
  Pass new_pass() const;
  Pass measure_alone(const Tensor& windows, bool probes) const;
  double validation_loss(const Corpus& corpus, const Ranks& sharing) const;
  Device device() const { return settings_.machine.device; }
  int64_t part_count() const { return settings_.accumulate * ranks().count(); }
  int64_t part_size() const { return settings_.batch / part_count(); }

  RunSetup settings_;
  GPT model_;
  Started started_;
  std::unique_ptr<Optimizer> optimizer_;
  bool statistics_ = true;

  // A step reads and writes only these, at fixed addresses, so that a GPU can replay it.
  Tensor windows_, noise_counters_;
  PackedMetrics of_each_rank_, of_the_step_;
  std::function<void()> run_step_;
};

}  // namespace clearhead
