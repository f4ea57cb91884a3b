#include "nn/optim/adamw.hpp"

#include <algorithm>

#include "autograd/ops.hpp"
#include "tensor/create.hpp"
#include "tensor/raw.hpp"

namespace clearhead {

AdamW::AdamW(const Parameters& parameters, const AdamWOptions& options, bool skips_hidden)
    : Optimizer(parameters, options.rate),
      options_(options),
      start_(skips_hidden ? hidden_end_ : 0),
      mean_(add_state("mean", start_, weights_.numel())),
      mean_square_(add_state("mean_square", start_, weights_.numel())) {
  require(0 <= options.beta1 && options.beta1 < 1 && 0 <= options.beta2 && options.beta2 < 1,
          "AdamW: the betas must be at least 0 and under 1, not {} and {}", options.beta1,
          options.beta2);
  require(options.eps > 0, "AdamW: eps must be positive, not {}", options.eps);
  require(options.weight_decay >= 0, "AdamW: the weight decay cannot be {}", options.weight_decay);
}

Tensor AdamW::own_part(const Tensor& flat) const { return slice(flat, 0, start_, flat.numel()); }

// The formula is AdamWUpdate, in tensor/formulas-inl.hpp.
void AdamW::update(const Tensor& proceed) {
  for (const Span& span : spans(start_, weights_.numel(), proceed)) {
    const int64_t decayed = std::clamp(decayed_end_, span.start, span.stop) - span.start;
    backend(weights_).adamw({span.of(weights_), span.of(gradients_), span.of(mean_, start_),
                             span.of(mean_square_, start_), decayed, span.rate, span.count,
                             span.proceed, options_.beta1, options_.beta2, options_.eps,
                             options_.weight_decay});
  }
}

// A piece at a time, or each temporary would be as large as the model.
Tensor AdamW::gradient_to_moment_ratio() const {
  constexpr int64_t piece = 1 << 20;
  Tensor total = zeros({}, weights_.dtype(), weights_.device());
  Tensor used = zeros({}, DType::i64, weights_.device());
  for (int64_t first = 0; first < mean_square_.numel(); first += piece) {
    const int64_t last = std::min(first + piece, mean_square_.numel());
    const Tensor g = slice(own_part(gradients_), 0, first, last);
    const Tensor v = slice(mean_square_, 0, first, last), is_used = v > 0;
    total = total + sum(where(is_used, g * g / v, 0));
    used = used + sum(is_used);
  }
  const Tensor debias = 1 - pow(options_.beta2, count_.to(DType::f64));
  return total / used * debias;
}

Optimizer::Maker AdamW::maker() const {
  if (typeid(*this) != typeid(AdamW)) return {};  // a user's own, which this could not make
  return [this](const Parameters& parameters) {
    return std::make_unique<AdamW>(parameters, options_);
  };
}

}  // namespace clearhead
