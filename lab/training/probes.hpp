// Metrics that are too costly for every step.
#pragma once

#include "lab/training/trainer.hpp"

namespace clearhead {

// The largest singular value of each matrix in [..., rows, columns].
Tensor spectral_norm(const Tensor& matrices);

// For each layer and head, with the present weights: wq_spectral, wq_frobenius, wk_spectral and
// wk_frobenius; and over these windows, q_norm, k_norm, row_spread and first_token_weight.
Measurements probe(const Trainer& trainer, const Tensor& windows);

}  // namespace clearhead
