#include "nn/optim/muon.hpp"

#include <cmath>

#include "autograd/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {

// Newton–Schulz. With X = U Σ Vᵀ, each round applies 3.4445 σ − 4.7750 σ³ + 2.0315 σ⁵ to every
// singular value. Dividing by the Frobenius norm first puts them all under 1.
Tensor orthogonalise(const Tensor& matrices, std::optional<DType> matmul_dtype) {
  require(matrices.rank() >= 2, "orthogonalise: needs a matrix, not {}", matrices.shape());
  if (matrices.size(-2) > matrices.size(-1)) {  // so that X Xᵀ is the smaller square
    return transpose(orthogonalise(transpose(matrices, -2, -1), matmul_dtype), -2, -1);
  }
  Tensor x = (matrices / maximum(l2_norm(matrices, {-2, -1}, keep_dims), 1e-7))
                 .to(matmul_dtype.value_or(matrices.dtype()));
  const Tensor index = arange(x.size(-2), DType::i64, x.device());
  const Tensor identity = (unsqueeze(index, 1) == index).to(x.dtype());
  const Tensor linear_term = 3.4445 * identity, cubic_term = -4.7750 * identity;
  for (int round = 0; round < 5; ++round) {
    const Tensor a = matmul(x, transpose(x, -2, -1));
    x = matmul(linear_term + matmul(cubic_term + 2.0315 * a, a), x);
  }
  return x.to(matrices.dtype());
}

Muon::Muon(const Parameters& parameters, const AdamWOptions& options, double momentum,
           std::optional<DType> matmul_dtype)
    : AdamW(parameters, options, true),
      momentum_(momentum),
      matmul_dtype_(matmul_dtype),
      velocity_(add_state("velocity", 0, hidden_end_)) {
  require(0 <= momentum && momentum < 1, "Muon: the momentum cannot be {}", momentum);
}

// Matrices of one shape go together, a few at a time, since each alone is too small to share among
// threads.
void Muon::orthogonalise_slices(const Tensor& direction) const {
  constexpr int64_t most_elements = 1 << 20;
  std::map<std::vector<int64_t>, std::vector<Tensors>> groups;
  for (const Parameter& parameter : parameters_) {
    if (parameter.role != Role::hidden) break;
    for (const auto& [name, part] : parameter.parts_of(part_of(direction, parameter))) {
      const Tensor matrix = reshape(part, {part.size(0), -1});
      std::vector<Tensors>& alike = groups[matrix.shape()];
      if (alike.empty() || std::ssize(alike.back()) * matrix.numel() >= most_elements)
        alike.emplace_back();
      alike.back().push_back(matrix);
    }
  }
  for (const auto& [shape, alike] : groups) {
    // This gives the update a root mean square near 0.2, like AdamW's, so its rates carry over.
    const double size = 0.2 * std::sqrt(std::max(shape[0], shape[1]));
    for (const Tensors& group : alike) {
      const Tensor updates = orthogonalise(stack(group), matmul_dtype_) * size;
      for (int64_t i = 0; i < std::ssize(group); ++i) assign(group[i], select(updates, 0, i));
    }
  }
}

void Muon::update(const Tensor& proceed) {
  AdamW::update(proceed);
  const Tensor g = slice(gradients_, 0, 0, hidden_end_);
  const std::vector<Span> hidden = spans(0, hidden_end_, proceed);
  for (const Span& span : hidden) {
    const Tensor velocity = span.of(velocity_);
    assign(velocity, where(span.proceed, momentum_ * velocity + span.of(g), velocity));
  }
  const Tensor direction = g + momentum_ * velocity_;  // Nesterov: one step further ahead
  orthogonalise_slices(direction);
  for (const Span& span : hidden) {
    const Tensor w = span.of(weights_);
    w -= where(span.proceed,
               span.rate.to(g.dtype()) * (span.of(direction) + options_.weight_decay * w), 0);
  }
}

Optimizer::Maker Muon::maker() const {
  if (typeid(*this) != typeid(Muon)) return {};  // a user's own, which this could not make
  return [this](const Parameters& parameters) {
    return std::make_unique<Muon>(parameters, options_, momentum_, matmul_dtype_);
  };
}

}  // namespace clearhead
