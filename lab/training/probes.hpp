// Metrics that are too costly for every step.
#pragma once

#include "lab/training/trainer.hpp"

namespace clearhead {

// The largest singular value of each matrix in [..., rows, columns].
Tensor spectral_norm(const Tensor& matrices);

// For each layer and head, with the present weights: wq_spectral, wq_frobenius, wk_spectral and
// wk_frobenius; and over this batch, the probes of nn/probes.hpp.
Measurements probe(const Trainer& trainer, const Tensors& batch);

// Made before a step, and read after it.
class UpdateProbe {
 public:
  explicit UpdateProbe(const Trainer& trainer);
  // Over each block's matrices: grad_rms, as the optimizer got it, and update_rms, which is the
  // step without its decay, over the rate. For AdamW that is m̂ / (√v̂ + ε).
  Measurements read(double rate) const;

 private:
  const Trainer& trainer_;
  std::vector<const Block*> blocks_;
  std::vector<Tensors> before_;
};

}  // namespace clearhead
