// The usual small modules.
#pragma once

#include "module.hpp"

namespace clearhead {

// x · weightᵀ + bias. Both start uniform in ±1/√inputs, as in PyTorch.
class Linear : public Module {
 public:
  Linear(int64_t inputs, int64_t outputs, bool has_bias = true, RandomKey key = next_key());
  Tensor forward(const Tensor& x) const;

  Tensor weight, bias;
};

class Embedding : public Module {
 public:
  Embedding(int64_t vocabulary, int64_t width, double deviation = 1, RandomKey key = next_key());
  Tensor forward(const Tensor& ids) const;

  Tensor table;
};

// A gain that is stored less 1, as Gemma's are, has the 1 added in f32 at least.
Tensor whole_gain(const Tensor& stored, bool from_zero);

struct NormOptions {
  double eps = 1e-6;
  bool centred = false;  // subtracts the mean first, which makes it LayerNorm and not RMSNorm
  bool has_bias = false;
  bool gain_from_zero = false;  // multiplies by 1 + w
};

class Norm : public Module {
 public:
  Norm(int64_t width, const NormOptions& options);
  Tensor forward(const Tensor& x, std::optional<DType> result = {}) const;

  Tensor gain, bias;

 private:
  NormOptions options_;
};

struct RMSNorm : Norm {
  explicit RMSNorm(int64_t width, double eps = 1e-6) : Norm(width, {eps}) {}
};

struct LayerNorm : Norm {
  explicit LayerNorm(int64_t width, double eps = 1e-5)
      : Norm(width, {.eps = eps, .centred = true, .has_bias = true}) {}
};

}  // namespace clearhead
