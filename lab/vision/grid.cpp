#include "lab/vision/grid.hpp"

#include "tensor/create.hpp"

namespace clearhead::vision {

Tensor with_side(Tensor grid, int64_t side) {
  for (const int axis : {1, 2}) {
    const int64_t missing = side - grid.size(axis);
    if (missing < 0) grid = slice(grid, axis, 0, side);
    if (missing > 0)
      grid =
          cat({grid, zeros(grid.shape().with(axis, missing), grid.dtype(), grid.device())}, axis);
  }
  return grid;
}

Tensor rolled(Tensor grid, int64_t shift) {
  const int64_t side = grid.size(1), first = (shift + side) % side;
  if (first == 0) return grid;
  for (const int axis : {1, 2}) {
    const Tensors parts = split(grid, {first, side - first}, axis);
    grid = cat({parts[1], parts[0]}, axis);
  }
  return grid;
}

Tensor cut_into_squares(const Tensor& grid, int64_t side) {
  const int64_t across = grid.size(1) / side, channels = grid.size(3);
  return reshape(transpose(reshape(grid, {-1, across, side, across, side, channels}), 2, 3),
                 {-1, side * side, channels});
}

Tensor join_squares(const Tensor& squares, int64_t side, int64_t grid_side) {
  const int64_t across = grid_side / side, channels = squares.size(2);
  return reshape(transpose(reshape(squares, {-1, across, across, side, side, channels}), 2, 3),
                 {-1, grid_side, grid_side, channels});
}

Tensor patches_of(const Tensor& images, int64_t patch, int64_t side) {
  const Tensor pixels = with_side(permute(images, {0, 2, 3, 1}), side * patch);
  return reshape(transpose(cut_into_squares(pixels, patch), 1, 2),
                 {images.size(0), side * side, -1});
}

// Interpolation along one axis is a matrix, whose weights depend on the distance d between centres.
Tensor interpolated(const Tensor& table, int64_t from, int64_t to) {
  if (from == to) return table;
  const auto centres = [&](int64_t count) {
    return (arange(count, table.dtype(), table.device()) + 0.5) * from / count;
  };
  const Tensor d = abs(unsqueeze(centres(to), 1) - centres(from));
  const Tensor cubic =
      where(d < 1, (1.5 * d - 2.5) * d * d + 1, where(d < 2, ((2.5 - 0.5 * d) * d - 4) * d + 2, 0));
  const Tensor weights = cubic / sum(cubic, {1}, keep_dims);
  const Tensor new_rows = matmul(weights, reshape(table, {from, -1}));
  return reshape(matmul(weights, reshape(new_rows, {to, from, -1})), {to * to, -1});
}

}  // namespace clearhead::vision
