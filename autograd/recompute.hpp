// Activation checkpointing: less memory, for the price of a second forward pass.
#pragma once

#include <functional>

#include "../tensor/tensor.hpp"

namespace clearhead {

// f(inputs), with the same graph and the same gradients, but the graph keeps only the inputs. When
// a backward pass reaches it, f runs again to make what its ops had saved.
//
// So f must do the same ops each time, and whatever it refers to must live until then. It may use
// parameters that are not among the inputs, and it draws the same random keys again.
Tensor recompute(const std::function<Tensor(const Tensors&)>& f, const Tensors& inputs);

}  // namespace clearhead
