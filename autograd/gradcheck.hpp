// Checks gradients against central differences.
#pragma once

#include <functional>
#include <limits>

#include "../tensor/tensor.hpp"

namespace clearhead {

struct GradcheckOptions {
  double step = 1e-6;
  // An element passes if |analytic − numeric| ≤ absolute + relative · |numeric|.
  double absolute = 1e-7;
  double relative = 1e-6;
  uint64_t seed = 0;                    // of the cotangent
  std::vector<std::string> names = {};  // of the inputs, for the message
  // A larger input has only about this many of its elements checked, evenly spread.
  int64_t most_elements = std::numeric_limits<int64_t>::max();
};

// The element that was furthest from passing.
struct GradcheckResult {
  bool passed = true;
  size_t input = 0;
  Shape element;
  double analytic = 0, numeric = 0;
  std::string message;

  explicit operator bool() const { return passed; }
};

using TensorFunction = std::function<Tensor(const Tensors& inputs)>;

// Checks each input that requires a gradient; those must be f64. They are nudged in place and put
// back, so f may just as well read them through a module whose parameters they are.
GradcheckResult gradcheck(const TensorFunction& f, const Tensors& inputs,
                          const GradcheckOptions& options = {});

// The same for second derivatives: checks the gradient of f's gradient.
GradcheckResult gradgradcheck(const TensorFunction& f, const Tensors& inputs,
                              const GradcheckOptions& options = {});

}  // namespace clearhead
