// σReparam (Zhai et al. 2023). A logit is at most the product of its matrices' largest singular
// values, so each is divided by its own, σ, and a single number γ learns the size instead.
#include "autograd/record.hpp"
#include "nn/ops.hpp"
#include "nn/remedies/built_in.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

Tensor unit(const Tensor& x) { return x / maximum(l2_norm(x), 1e-30); }

// One step of power iteration, towards the direction that W stretches most. u is [1, columns].
void iterate(const Tensor& u, const Tensor& weight) {
  const Tensor w = weight.to(u.dtype()), v = unit(linear(u, w));
  assign(u, unit(matmul(v, w)));
}

}  // namespace

Stabiliser sigma_reparam(const Stack& model) {
  constexpr int first_iterations = 15;
  const NoGrad only_setting;
  Stabiliser stabiliser;
  NamedTensors gammas, directions;
  for (const Parameter& parameter : model.parameters()) {
    if (parameter.role != Role::hidden || !parameter.name.starts_with(model.name() + ".")) continue;
    for (const auto& [name, weight] : parameter.parts_of(parameter.value)) {
      const Tensor u =
          randn({1, weight.size(1)}, DType::f32, RandomKey(model.seed()).fork(name + ".u"))
              .to(weight.device());
      for (int i = 0; i < first_iterations; ++i) iterate(u, weight);
      gammas[name] = stabiliser.add_parameter(name + ".gain", ones({1}));
      // The forward pass needs u, so it is a weight, and is saved as one. But it is frozen.
      directions[name] =
          stabiliser.add_parameter(name + ".u", u, Role::gain).set_requires_grad(false);
    }
  }
  // With v = unit(W u), σ = vᵀ W u is ‖W u‖, and its gradient in W is v uᵀ either way.
  stabiliser.on_weight = [gammas, directions](const Tensor& weight, const std::string& name,
                                              const Site& /*site*/) {
    return weight * (gammas.at(name) / l2_norm(linear(directions.at(name), weight)));
  };
  stabiliser.around_update = [directions](const UpdateContext& context, const auto& step) {
    step();
    const NamedTensors weights = context.stack.weights();
    for (const auto& [name, u] : directions) iterate(u, weights.at(name));
  };
  return stabiliser;
}

Plugin built_in::sigma_reparam() {
  return {
      .flags = {{.name = "sigma-reparam",
                 .help = "Divide each matrix by its largest singular value, and learn its scale",
                 .is_switch = true}},
      .make_for_stack = [](const Stack& model, const FlagValues& /*flags*/) {
        return clearhead::sigma_reparam(model);
      }};
}

}  // namespace clearhead
