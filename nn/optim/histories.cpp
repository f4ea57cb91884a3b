// Parameters need not all step together: one may be frozen for a while, or get its first gradient
// late. As in PyTorch, each then counts its own steps. None of this reads a tensor on the host
// unless the state has been restored, so a GPU can replay it.
#include <algorithm>

#include "autograd/node.hpp"
#include "autograd/ops.hpp"
#include "nn/optim/optimizer.hpp"
#include "tensor/create.hpp"
#include "tensor/raw.hpp"

namespace clearhead {

bool Optimizer::holds(const Parameter& parameter) const {
  return &parameter.value.storage() == &weights_.storage();
}

// Since the last call, a user may have frozen or thawed a parameter, or set its gradient.
void Optimizer::catch_up() const {
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (!holds(parameters_[i])) continue;
    const Tensor &value = parameters_[i].value, gradient = value.grad();
    if (gradient.defined() && &gradient.storage() == &gradients_.storage()) continue;
    const Tensor home = part_of(gradients_, parameters_[i]);
    gradient.defined() ? raw::copy(home, gradient) : raw::fill(home, 0);
    histories_[i].was_dropped = true;
    if (!value.requires_grad()) continue;
    const bool had_gradient = value.edge().node->has_had_gradient;
    value.set_grad(home);
    value.edge().node->has_had_gradient = had_gradient;
  }
  adopt_thawed();
}

// One that has been given to another optimizer is left to it.
void Optimizer::adopt_thawed() const {
  std::erase_if(for_thawed_,
                [](const auto& other) { return !other->holds(other->parameters_[0]); });
  for (size_t i = 0; i < frozen_.size(); ++i) {
    auto [parameter, storage] = frozen_[i];
    if (!parameter.value.requires_grad() || &parameter.value.storage() != storage) continue;
    require(bool(maker()),
            "optimizer: the parameter {} has since been thawed; make a new optimizer",
            parameter.name);
    if (parameter.name.empty()) parameter.name = fmt::format("thawed{}", i);
    Optimizer& other = *for_thawed_.emplace_back(maker()({parameter}));
    other.rate_ = rate_;
    other.count_ = count_;
    assign(other.all_skipped_, count_);
    frozen_[i].second = nullptr;
  }
}

void Optimizer::require_parameters_in_place() const {
  for (const Parameter& parameter : parameters_) {
    const std::optional<Tensor> member = parameter.member ? parameter.member() : std::nullopt;
    require(holds(parameter) && (!member || member->is(parameter.value)),
            "optimizer: the parameter {} has since been moved, replaced or given to another "
            "optimizer; make a new optimizer",
            parameter.name);
    require(parameter.value.requires_grad() || maker(),
            "optimizer: the parameter {} has since been frozen; make a new optimizer",
            parameter.name);
  }
  catch_up();
  for (const auto& other : for_thawed_) other->require_parameters_in_place();
}

void Optimizer::drop_grad() const {
  for (const Parameter& parameter : parameters_) {
    if (parameter.value.requires_grad()) parameter.value.set_grad({});
  }
  catch_up();
  for (const auto& other : for_thawed_) other->drop_grad();
}

// Undefined for yes. Where no backward pass has reached it, its gradient may have been written by
// hand, now or in an earlier step.
Tensor Optimizer::takes_part(size_t parameter) const {
  const Tensor& value = parameters_[parameter].value;
  if (!value.requires_grad()) return zeros({}, DType::boolean, value.device());
  if (value.edge().node->has_had_gradient || value.numel() == 0) return {};
  const Tensor is_written = amax(value.grad() != 0);
  const History& history = histories_[parameter];
  return history.was_dropped ? is_written : logical_or(is_written, count_ - history.skipped > 1);
}

void Optimizer::take_step(const Tensor& gate) {
  if (all_skipped_.storage().version != skipped_version_) {
    const std::vector<int64_t> restored = all_skipped_.to_indices();
    for (size_t i = 0; i < histories_.size(); ++i) histories_[i].known_skips = restored[i];
  }
  for (size_t i = 0; i < histories_.size(); ++i) {
    History& history = histories_[i];
    const Tensor takes = takes_part(i);
    history.own_gate = takes.defined() ? logical_and(gate, takes) : Tensor();
    if (!takes.defined()) continue;
    history.skipped += logical_and(gate, logical_not(takes));
    history.known_skips.reset();
  }
  skipped_version_ = all_skipped_.storage().version;
  update(gate);
  ++weights_.storage().version;
}

void Optimizer::restart(const std::vector<std::string>& state_names) const {
  const NamedTensors all = state();
  for (size_t i = 0; i < parameters_.size(); ++i) {
    std::vector<std::string> own;
    for (const State& kind : states_) {
      for (const auto& part : parameters_[i].parts_of(parameters_[i].value))
        own.push_back(kind.name + "." + part.first);
    }
    if (std::find_first_of(own.begin(), own.end(), state_names.begin(), state_names.end()) ==
        own.end())
      continue;
    for (const std::string& name : own) {
      if (all.contains(name)) raw::fill(all.at(name), 0);
    }
    assign(histories_[i].skipped, count_);
  }
}

Tensor Optimizer::Span::of(const Tensor& flat, int64_t flat_start) const {
  return slice(flat, 0, start - flat_start, stop - flat_start);
}

// A span reaches to the next one, over the padding between them.
std::vector<Optimizer::Span> Optimizer::spans(int64_t start, int64_t stop,
                                              const Tensor& proceed) const {
  std::vector<Span> found;
  std::pair<double, std::optional<int64_t>> last;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const int64_t offset = parameters_[i].value.offset();
    if (parameters_[i].value.numel() == 0 || offset < start || offset >= stop) continue;
    const History& history = histories_[i];
    const double factor = rate_factors_.at(parameters_[i].role);
    const std::pair kind(factor, history.known_skips);
    if (std::exchange(last, kind) == kind && history.known_skips) continue;
    if (!found.empty()) found.back().stop = offset;
    found.push_back({offset, stop, factor == 1 ? rate_ : rate_ * factor,
                     history.known_skips == 0 ? count_ : count_ - history.skipped,
                     history.own_gate.defined() ? history.own_gate : proceed});
  }
  return found;
}

}  // namespace clearhead
