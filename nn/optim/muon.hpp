#pragma once

#include "adamw.hpp"

namespace clearhead {

// Brings all the singular values of each matrix in [..., rows, columns] near 1, and keeps its
// singular vectors. The result is rough by design, so bf16 is enough for its products.
Tensor orthogonalise(const Tensor& matrices, std::optional<DType> matmul_dtype = {});

// Steps each hidden matrix along its orthogonalised Nesterov momentum, so that it moves as far in
// its weak directions as in its strong ones. Embeddings and gains are left to AdamW.
class Muon : public AdamW {
 public:
  explicit Muon(const Parameters& parameters, const AdamWOptions& options = {},
                double momentum = 0.95, std::optional<DType> matmul_dtype = {});

 protected:
  void update(const Tensor& proceed) override;
  Maker maker() const override;

 private:
  void orthogonalise_slices(const Tensor& direction) const;

  double momentum_;
  std::optional<DType> matmul_dtype_;
  Tensor velocity_;
};

}  // namespace clearhead
