// One table of ops and sample inputs. The tests and `clearhead gradcheck` put every row through
// every check in op_checks.hpp, so a new op needs one row here and no test code of its own.
#pragma once

#include "autograd/gradcheck.hpp"

namespace clearhead {

// The inputs' gradients, in their order, from the result's. It may leave out those at the end.
using PlainBackward = std::function<Tensors(const Tensor& dy, const Tensors& inputs)>;

struct OpCase {
  std::string name;
  // On the CPU, and f64 where floating. Gradients are checked for those that require one.
  Tensors inputs;
  TensorFunction op;
  TensorFunction twin = {};
  PlainBackward by_hand = {};
};

std::vector<OpCase> op_table();

}  // namespace clearhead
