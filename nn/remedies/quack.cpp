// A change in one matrix moves a logit by that change times the other matrices on its path. QuacK
// divides each matrix's rate by that product, so that a step moves the logits as far late in
// training as it did at the start.
#include "nn/ops.hpp"
#include "nn/remedies/built_in.hpp"

namespace clearhead {
namespace {

struct Leverage {
  Tensor weight;
  Tensor amount;  // [heads or fewer, 1, 1]; the paper's f is 1 / amount
};

// The product of the other matrices' Frobenius norms, on the worst path, for the worst head that
// uses the matrix.
void add_leverages(const LogitPath& path, const std::string& prefix,
                   std::map<std::string, Leverage>& all) {
  Tensors norms;
  for (const LogitFactor& factor : path) {
    const Tensor norm = l2_norm(factor.weight, {1, 2}, keep_dims);
    const bool is_grouped =
        !factor.per_head && norm.size(0) > 1;  // a key head for several query heads
    norms.push_back(is_grouped ? repeat_interleave(norm, path[0].weight.size(0) / norm.size(0), 0)
                               : norm);
  }
  for (size_t i = 0; i < path.size(); ++i) {
    Tensor others = norms[(i + 1) % path.size()];
    for (size_t j = 2; j < path.size(); ++j) others = others * norms[(i + j) % path.size()];
    if (!path[i].per_head)
      others = amax(reshape(others, {path[i].weight.size(0), -1, 1}), {1}, keep_dims);
    Leverage& known = all[prefix + path[i].name];
    known = {path[i].weight, known.amount.defined() ? maximum(known.amount, others) : others};
  }
}

std::map<std::string, Leverage> leverages(const Stack& model) {
  std::map<std::string, Leverage> all;
  for (size_t layer = 0; layer < model.attentions().size(); ++layer) {
    for (const LogitPath& path : model.attentions()[layer].module.logit_paths()) {
      add_leverages(path, fmt::format("{}.", layer), all);
    }
  }
  return all;
}

}  // namespace

Stabiliser quack(const Stack& model, double tau) {
  require(tau > 0, "quack needs a positive factor, not {}", tau);
  Stabiliser stabiliser;
  NamedTensors at_start;
  for (const auto& [name, leverage] : leverages(model)) {
    at_start[name] = stabiliser.add_buffer(name, leverage.amount);
  }
  // Every optimizer's update is proportional to its rate, so scaling one scales the other.
  stabiliser.around_update = [tau, at_start](const UpdateContext& context, const auto& step) {
    const std::map<std::string, Leverage> now = leverages(context.stack);
    NamedTensors before;
    for (const auto& [name, leverage] : now) before[name] = clone(leverage.weight);
    step();
    for (const auto& [name, leverage] : now) {
      const Tensor factor = tau * at_start.at(name) / leverage.amount;
      assign(leverage.weight, before[name] + factor * (leverage.weight - before[name]));
    }
  };
  return stabiliser;
}

Plugin built_in::quack() {
  return {
      .flags = {{"quack", "QuacK's factor on the learning rates of W_q and W_k; 0 turns it off"}},
      .make_for_stack = [](const Stack& model, const FlagValues& flags) {
        return clearhead::quack(model, flags.at("quack"));
      }};
}

}  // namespace clearhead
