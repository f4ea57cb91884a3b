#include "nn/optim/optimizer.hpp"

#include <algorithm>
#include <cmath>

#include "autograd/node.hpp"
#include "autograd/ops.hpp"
#include "tensor/create.hpp"
#include "tensor/profile.hpp"
#include "tensor/raw.hpp"

namespace clearhead {
namespace {

Parameters distinct_trainable(const Parameters& parameters) {
  Parameters chosen;
  for (Parameter parameter : parameters) {
    const auto is_same = [&](const Parameter& other) { return other.value.is(parameter.value); };
    if (!parameter.value.requires_grad() || std::any_of(chosen.begin(), chosen.end(), is_same)) {
      continue;
    }
    if (parameter.name.empty()) parameter.name = std::to_string(chosen.size());
    require(parameter.value.edge().node->is_leaf(),
            "optimizer: the parameter {} was made by {}, but only a leaf can be trained",
            parameter.name, parameter.value.edge().node->name);
    chosen.push_back(std::move(parameter));
  }
  require(!chosen.empty(), "optimizer: none of the parameters requires a gradient");
  std::stable_sort(chosen.begin(), chosen.end(),
                   [](const Parameter& a, const Parameter& b) { return a.role < b.role; });
  return chosen;
}

// Each parameter starts on a boundary that suits vector loads. The gaps hold zeros.
constexpr int64_t alignment = 16;
int64_t padded_size(const Tensor& x) { return (x.numel() + alignment - 1) / alignment * alignment; }

}  // namespace

Optimizer::Optimizer(const Parameters& parameters, double rate)
    : parameters_(distinct_trainable(parameters)) {
  const DType dtype = parameters_[0].value.dtype();
  const Device device = parameters_[0].value.device();
  require(dtype != DType::bf16, "optimizer: bf16 would lose small updates; keep parameters in f32");
  int64_t total = 0;
  for (const Parameter& parameter : parameters_) {
    require(parameter.value.dtype() == dtype && parameter.value.device() == device,
            "optimizer: the parameter {} is {} on {}, but another is {} on {}", parameter.name,
            parameter.value.dtype(), parameter.value.device(), dtype, device);
    total += padded_size(parameter.value);
    if (parameter.role == Role::hidden) hidden_end_ = total;
    if (parameter.role != Role::gain) decayed_end_ = total;
  }
  rate_ = zeros({}, DType::f64, device);
  count_ = zeros({}, DType::i64, device);
  set_rate(rate);

  weights_ = zeros({total}, dtype, device);
  gradients_ = zeros_like(weights_);
  all_skipped_ = zeros({std::ssize(parameters_)}, DType::i64, device);
  int64_t offset = 0;
  for (const Parameter& parameter : parameters_) {
    const Tensor& value = parameter.value;
    const Tensor home =
        weights_.as_strided(value.shape(), contiguous_strides(value.shape()), offset);
    raw::copy(home, value);
    value.rebind(home);
    histories_.push_back({select(all_skipped_, 0, std::ssize(histories_))});
    offset += padded_size(value);
  }
  for (const Parameter& parameter : parameters) {
    if (!parameter.value.requires_grad())
      frozen_.emplace_back(parameter, &parameter.value.storage());
  }
  catch_up();
  for (History& history : histories_) history.was_dropped = false;
  backend(device).release_idle_memory();  // where the parameters were
}

Tensor Optimizer::part_of(const Tensor& flat, const Parameter& parameter, int64_t start) {
  const Tensor& value = parameter.value;
  return flat.as_strided(value.shape(), value.strides(), value.offset() - start);
}

void Optimizer::set_rate(double rate) {
  require(rate >= 0 && std::isfinite(rate), "optimizer: the rate cannot be {}", rate);
  raw::fill(rate_, rate);
}

void Optimizer::set_rate_factor(Role role, double factor) {
  require(factor >= 0 && std::isfinite(factor), "optimizer: a rate's factor cannot be {}", factor);
  rate_factors_[role] = factor;
}

const Tensor& Optimizer::flat_gradients() const {
  catch_up();
  require(for_thawed_.empty(),
          "optimizer: a parameter has thawed, so the gradients are no longer in one buffer; make a "
          "new optimizer");
  return gradients_;
}

void Optimizer::zero_grad() const {
  const ProfiledAs one_op("zero_grad");
  catch_up();
  raw::fill(gradients_, 0);
  for (const auto& other : for_thawed_) other->zero_grad();
}

Tensor Optimizer::clip_grad_norm(double limit) const {
  require(limit >= 0, "clip_grad_norm: the limit cannot be {}", limit);
  require_parameters_in_place();
  const ProfiledAs one_op("clip_grad_norm");
  // The norm of the norms of a few rows, so that the threads can share the work.
  const Tensor rows = reshape(gradients_, {alignment, gradients_.numel() / alignment});
  Tensor total = l2_norm(raw::reduce(Reduction::l2_norm, rows, {false, true}, DType::f64));
  for (const auto& other : for_thawed_) total = l2_norm(stack({total, other->clip_grad_norm(0)}));
  if (limit == 0) return total;
  const Tensor factor = minimum(limit / (total + 1e-6), 1);
  gradients_ *= factor.to(gradients_.dtype());
  for (const auto& other : for_thawed_) other->gradients_ *= factor.to(other->gradients_.dtype());
  return total;
}

void Optimizer::step(const Tensor& proceed) {
  require_parameters_in_place();
  const ProfiledAs one_op("optimizer step");
  const Tensor gate = proceed.defined() ? reshape(proceed.to(DType::boolean), {})
                                        : ones({}, DType::boolean, weights_.device());
  const NoGrad only_updating;
  count_ += gate;
  take_step(gate);
  for (const auto& other : for_thawed_) {
    other->rate_factors_ = rate_factors_;
    other->take_step(gate);
  }
}

Tensor Optimizer::add_state(const std::string& name, int64_t start, int64_t stop) {
  states_.push_back({name, zeros({stop - start}, weights_.dtype(), weights_.device()), start});
  return states_.back().flat;
}

NamedTensors Optimizer::state() const {
  require_parameters_in_place();
  NamedTensors all = {{"count", count_}};
  for (const auto& [kind, flat, start] : states_) {
    for (const Parameter& parameter : parameters_) {
      const int64_t offset = parameter.value.offset() - start;
      if (offset < 0 || offset >= flat.numel()) continue;
      for (const auto& [name, part] : parameter.parts_of(part_of(flat, parameter, start))) {
        all[fmt::format("{}.{}", kind, name)] = part;
      }
    }
  }
  for (size_t i = 0; i < parameters_.size(); ++i)
    all[fmt::format("{}skipped.{}", optional_mark, parameters_[i].name)] = histories_[i].skipped;
  for (const auto& other : for_thawed_) all.merge(other->state());
  return all;
}

}  // namespace clearhead
