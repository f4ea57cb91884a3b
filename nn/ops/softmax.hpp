#pragma once

#include "../../tensor/tensor.hpp"

namespace clearhead {

// A row of nothing but −∞, which is what a mask that hides everything leaves, gives zeros.
Tensor softmax(const Tensor& x, int64_t axis = -1);
Tensor log_softmax(const Tensor& x, int64_t axis = -1);

// The mean of −ln softmax(logits)[target], in nats, and in f32 at least. The classes are the
// *last* axis of the logits, and the i64 targets have the other axes. A target of −100 is left out;
// if they all are, the loss is NaN and every gradient is zero, as in PyTorch.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets);

namespace composed {
Tensor softmax(const Tensor& x, int64_t axis = -1);
Tensor cross_entropy(const Tensor& logits, const Tensor& targets);
}  // namespace composed

namespace by_hand {
// From the softmax's result y, and not from its input.
Tensor softmax_backward(const Tensor& dy, const Tensor& y, int64_t axis = -1);
Tensor cross_entropy_backward(const Tensor& dloss, const Tensor& logits, const Tensor& targets);
}  // namespace by_hand

}  // namespace clearhead
