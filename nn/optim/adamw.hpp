#pragma once

#include "optimizer.hpp"

namespace clearhead {

struct AdamWOptions {
  double rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.95;
  double eps = 1e-8;
  double weight_decay = 0;  // w ← w · (1 − rate · weight_decay), except for gains
};

// m and v are running means of g and g², and w ← w − rate · m̂ / (√v̂ + eps). Both start at zero,
// so after t steps they are too small by 1 − βᵗ; the hats mean that this has been divided out.
class AdamW : public Optimizer {
 public:
  explicit AdamW(const Parameters& parameters, const AdamWOptions& options = {})
      : AdamW(parameters, options, false) {}

  // The mean of g² / v̂ after a step. Well above 1, it says that v has not kept up with the
  // gradients, so that steps are too long: a loss spike often follows.
  Tensor gradient_to_moment_ratio() const;

 protected:
  AdamW(const Parameters& parameters, const AdamWOptions& options, bool skips_hidden);
  void update(const Tensor& proceed) override;
  Maker maker() const override;

  AdamWOptions options_;

 private:
  Tensor own_part(const Tensor& flat) const;

  int64_t start_;
  Tensor mean_, mean_square_;
};

}  // namespace clearhead
