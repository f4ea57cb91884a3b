// What both vision models do with a square grid of tokens, [batch, rows, columns, channels].
// These are all rearrangements and products, so autograd supplies their gradients.
#pragma once

#include "autograd/ops.hpp"

namespace clearhead::vision {

// Crops the bottom and the right, or pads them with zeros.
Tensor with_side(Tensor grid, int64_t side);

// Moves each token up and left. Those that fall off come back at the bottom and the right.
Tensor rolled(Tensor grid, int64_t shift);

// Cuts a grid into squares, [batch · squares, side², channels], and puts them together again.
Tensor cut_into_squares(const Tensor& grid, int64_t side);
Tensor join_squares(const Tensor& squares, int64_t side, int64_t grid_side);

// From images [batch, channels, height, width] to [batch, side², channels · patch²]. A patch's
// numbers are in the order of a convolution's kernel.
Tensor patches_of(const Tensor& images, int64_t patch, int64_t side);

// Stretches a table [from², channels] over a grid of another side, by bicubic interpolation.
Tensor interpolated(const Tensor& table, int64_t from, int64_t to);

}  // namespace clearhead::vision
