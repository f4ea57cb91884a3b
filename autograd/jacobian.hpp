// Derivatives of a function at a point. Each calls f once, on copies of xs, so the xs need not
// require gradients and no x.grad() changes. All work through fused ops, by way of their twins.
#pragma once

#include "gradcheck.hpp"

namespace clearhead {

struct DerivativeOptions {
  bool create_graph = false;  // so that the result can itself be differentiated
};

// ∂f/∂x for each x, with the shape [f's shape…, x's shape…]. One backward pass for each output.
Tensors jacobian(const TensorFunction& f, const Tensors& xs, const DerivativeOptions& options = {});

// J · v: how fast f changes as each x moves along its v. Two backward passes, whatever the sizes.
Tensor jvp(const TensorFunction& f, const Tensors& xs, const Tensors& vs,
           const DerivativeOptions& options = {});

// H · v, for an f with one element: how fast its gradient changes as each x moves along its v.
Tensors hvp(const TensorFunction& f, const Tensors& xs, const Tensors& vs,
            const DerivativeOptions& options = {});

}  // namespace clearhead
