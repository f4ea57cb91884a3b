#include "lab/training/trainer.hpp"

#include <cmath>

#include "autograd/anomaly.hpp"
#include "autograd/engine.hpp"
#include "lab/training/memory_estimate.hpp"
#include "lab/training/schedule.hpp"
#include "lab/training/shares.hpp"
#include "nn/ops.hpp"
#include "nn/ops/linear_mode.hpp"
#include "tensor/backend.hpp"
#include "tensor/create.hpp"
#include "tensor/threads.hpp"

namespace clearhead {
namespace {

RunSetup ready_to_run(const RunSetup& given) {
  RunSetup settings = given.resolved();
  settings.machine.apply();
  require_enough_memory(settings);
  return settings;
}

std::optional<DType> matmul_dtype_of(const RunSetup& run) {
  return run.dtype == Precision::f32 ? std::nullopt : std::optional(DType::bf16);
}

// The output layer stays in bf16: FP8 is too coarse for logits.
LinearMode linear_mode_of(const RunSetup& run, const GPT& model, const Tensor& weights) {
  if (run.dtype == Precision::f32) return {};
  LinearMode mode = {weights, weights.to(DType::bf16), run.dtype == Precision::fp8};
  for (const Parameter& parameter : model.parameters()) {
    if (parameter.role == Role::embedding) mode.never_in_fp8.push_back(parameter.value);
  }
  return mode;
}

GPT new_model(const RunSetup& run) {
  GPT model(run.model, run.seed);
  const NoGrad only_setting;
  for (const Parameter& parameter : model.parameters()) {
    if (parameter.role != Role::gain && run.init_std != GPTConfig::weight_deviation)
      parameter.value *= run.init_std / GPTConfig::weight_deviation;
  }
  return model;
}

std::unique_ptr<Optimizer> make_optimizer(const GPT& model, const RunSetup& run) {
  const double decay = run.decay_for_optimizer();
  const AdamWOptions adam = {.rate = run.lr,
                             .beta1 = run.beta1,
                             .beta2 = run.beta2,
                             .eps = run.adam_eps,
                             .weight_decay = decay};
  switch (run.optimizer) {
    case OptimizerKind::muon:
      return std::make_unique<Muon>(model.parameters(), adam, 0.95, matmul_dtype_of(run));
    case OptimizerKind::sgd:
      return std::make_unique<SGD>(model.parameters(),
                                   SGDOptions{.rate = run.lr, .weight_decay = decay});
    case OptimizerKind::adamw: break;
  }
  return std::make_unique<AdamW>(model.parameters(), adam);
}

std::string first_anomaly(const GPT& model, const std::function<void()>& work) {
  if (const std::string name = first_not_finite(model.weights()); !name.empty()) {
    return fmt::format("the update before it overflowed the weight {}", name);
  }
  try {
    const FlushSubnormals as_in_the_step;
    const DetectAnomaly watching;
    work();
  } catch (const Anomaly& anomaly) {
    return anomaly.what();
  }
  return "each op was finite, but a sum of their gradients overflowed";
}

}  // namespace

std::string first_not_finite(const NamedTensors& tensors) {
  for (const auto& [name, x] : tensors) {
    if (x.numel() > 0 && amin(isfinite(x)).item() == 0) return name;
  }
  return "";
}

int64_t validation_windows(const RunSetup& settings, const Corpus& corpus) {
  const int64_t all = corpus.held_out_count();
  return settings.eval_windows > 0 ? std::min(settings.eval_windows, all) : all;
}

Trainer::Trainer(const RunSetup& settings)
    : settings_(ready_to_run(settings)),
      model_(new_model(settings_)),
      started_(
          start_model(model_, settings_.initial_folder, settings_.plugins, settings_.plugin_flags)),
      windows_(zeros({settings_.batch, settings_.model.context + 1}, DType::i64, device())),
      noise_counters_(zeros({settings_.batch, 3}, DType::i64, device())) {
  backend(Device::cpu).release_idle_memory();  // where the initial model was
  model_.to(device());
  optimizer_ = make_optimizer(model_, settings_);
  for (const Role role : {Role::hidden, Role::embedding, Role::gain})
    optimizer_->set_rate_factor(role, rate_factor(role));
  prepare_step();
}

double Trainer::rate_factor(Role role) const {
  double factor = 1;
  for (const Stabiliser& stabiliser : model_.stabilisers())
    factor *= stabiliser.rate_factors.contains(role) ? stabiliser.rate_factors.at(role) : 1;
  return factor;
}

// Talking to other ranks needs the host, so their step is replayed in two halves.
void Trainer::prepare_step() {
  Backend& kernels = backend(device());
  const int64_t parts = settings_.accumulate, shares = count_shares(settings_, model_, part_size());
  if (ranks().count() == 1) {
    run_step_ = kernels.replayable([=, this] { update(accumulate_gradients(0, parts, shares)); });
    return;
  }
  const gpu::SummingRun summing = ranks().sum_on_cards(optimizer_->flat_gradients());
  const auto differentiate = kernels.replayable([=, this] {
    const auto pass = [&] {
      of_each_rank_ =
          PackedMetrics(accumulate_gradients(ranks().rank() * parts, parts, shares), ranks());
    };
    summing ? summing(pass) : pass();
  });
  const auto finish = kernels.replayable([this] { update(of_each_rank_.merged()); });
  run_step_ = [this, differentiate, finish, by_host = !summing] {
    differentiate();
    if (by_host) ranks().sum(optimizer_->flat_gradients());
    of_each_rank_.exchange();
    finish();
  };
}

Pass Trainer::new_pass() const {
  return {.matmul_dtype = matmul_dtype_of(settings_),
          .recompute = settings_.recompute,
          .statistics = statistics_};
}

// The metric "objective" is the loss that was differentiated, with any terms that stabilisers add.
Pass Trainer::accumulate_gradients(int64_t first_part, int64_t parts, int64_t shares) const {
  optimizer_->zero_grad();
  const int64_t size = part_size() / shares;
  const LinearMode mode = linear_mode_of(settings_, model_, optimizer_->flat_weights());
  Pass whole;
  for (int64_t part = 0; part < parts; ++part) {
    std::vector<Pass> passes(shares, new_pass());
    differentiate_shares(model_, mode, shares, [&](int64_t share) {
      const int64_t first = (first_part + part) * part_size() + share * size;
      Pass& pass = passes[share];
      pass.noise_counter = select(noise_counters_, 0, first);
      const Tensor objective = model_.loss(slice(windows_, 0, first, first + size), pass);
      pass.report("objective", objective);
      return objective / (part_count() * shares);
    });
    for (int64_t share = 0; share < shares; ++share)
      whole.merge_metrics(passes[share], part * shares + share);
  }
  return whole;
}

// Nothing here, or above, reads a tensor on the host.
void Trainer::update(Pass whole) {
  const Tensor objective = whole.metrics.extract("objective").mapped().value();
  const Tensor grad_norm = optimizer_->clip_grad_norm(settings_.clip);
  const Tensor proceed = isfinite(objective + grad_norm);
  model_.run_step({model_, whole, optimizer_->rate(), proceed}, [&] { optimizer_->step(proceed); });
  whole.report("lr", optimizer_->rate());
  whole.report("grad_norm", where(isfinite(objective), grad_norm, std::nan("")));
  of_the_step_ = PackedMetrics(whole);
}

Measurements Trainer::step(int64_t step, const Tensor& windows) {
  std::vector<int64_t> counters;
  for (int64_t window = 0; window < settings_.batch; ++window)
    counters.insert(counters.end(), {settings_.seed, step, window});
  assign(noise_counters_, index_tensor(counters, noise_counters_.shape()));
  assign(windows_, windows);
  optimizer_->set_rate(rate_at(settings_, step));
  {
    std::optional<FlushSubnormals> at_full_speed;
    if (settings_.adam_eps >= 1e-12)
      at_full_speed.emplace();  // or else a subnormal g² still matters
    run_step_();
  }
  return of_the_step_.read();  // the step's one wait for the device
}

bool Trainer::stepped(const Measurements& measured) {
  return std::isfinite(measured.at("grad_norm").item());
}

Pass Trainer::measure_alone(const Tensor& windows, bool probes) const {
  const NoGrad only_measuring;
  const FlushSubnormals at_full_speed;
  const LinearMode mode = linear_mode_of(settings_, model_, optimizer_->flat_weights());
  const InLinearMode in_mode(mode);
  // Means are merged over equal parts, so the parts must divide the windows evenly.
  int64_t size = std::min(part_size(), windows.size(0));
  while (windows.size(0) % size != 0) --size;
  Pass whole;
  for (int64_t part = 0; part < windows.size(0) / size; ++part) {
    Pass pass = new_pass();
    pass.probes = probes;
    model_.loss(slice(windows, 0, part * size, (part + 1) * size).to(device()), pass);
    whole.merge_metrics(pass, part);
  }
  return whole;
}

Measurements Trainer::measure(const Tensor& windows, bool probes) const {
  const Ranks sharing = windows.size(0) % ranks().count() == 0 ? ranks() : Ranks();
  const int64_t share = windows.size(0) / sharing.count(), first = sharing.rank() * share;
  const PackedMetrics packed(measure_alone(slice(windows, 0, first, first + share), probes),
                             sharing);
  packed.exchange();
  return packed.read();
}

double Trainer::validation_loss(const Corpus& corpus, const Ranks& sharing) const {
  const int64_t windows = validation_windows(settings_, corpus);
  double total = 0;
  for (int64_t first = sharing.rank() * part_size(); first < windows;
       first += sharing.count() * part_size()) {
    const int64_t count = std::min(part_size(), windows - first);
    total += measure_alone(corpus.held_out_windows(first, count), false).metric("loss").item() *
             static_cast<double>(count);
  }
  return sharing.sum(total) / static_cast<double>(windows);
}

std::string Trainer::explain_failed_step() const {
  return first_anomaly(model_, [&] { accumulate_gradients(0, part_count(), 1); });
}

std::string Trainer::explain_failed_validation(const Corpus& corpus) const {
  return first_anomaly(model_, [&] { validation_loss(corpus, {}); });
}

}  // namespace clearhead
