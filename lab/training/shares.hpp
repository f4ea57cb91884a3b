// A small model's ops are over too soon for threads to share each one. So each thread takes a share
// of the batch through the whole forward and backward pass, and the threads meet only once.
#pragma once

#include "lab/training/run_setup.hpp"
#include "nn/ops/linear_mode.hpp"

namespace clearhead {

// Into how many equal shares to cut so many examples. 1 leaves the threads to share each op.
int64_t count_shares(const RunSetup& run, const Module& model, const std::vector<Stack*>& stacks,
                     int64_t examples);

// Adds the gradient of each share's objective to the model's, always in the same order.
void differentiate_shares(const Module& model, const LinearMode& mode, int64_t shares,
                          const std::function<Tensor(int64_t share)>& objective_of);

}  // namespace clearhead
