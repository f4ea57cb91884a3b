#pragma once

#include "../../tensor/random.hpp"
#include "../../tensor/tensor.hpp"

namespace clearhead {

// Zeroes each element with probability p, and scales the others so that the mean is unchanged.
//
// `counter` is the i64 tensor {seed, step, first sample}, `site` tells one dropout layer from
// another, and x's first axis counts samples. So a sample's mask is the same however a batch is
// divided, and on every device.
Tensor dropout(const Tensor& x, double p, const Tensor& counter, uint64_t site);
Tensor dropout(const Tensor& x, double p, RandomKey key = next_key());

}  // namespace clearhead
