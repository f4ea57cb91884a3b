// Images: from the GPT to a ViT, and then to Swin
#include "examples/lessons/lesson.hpp"

// From a grid [side, side, channels] to [squares, size², channels]. It makes patches and windows.
Tensor cut(const Tensor& grid, int64_t size) {
  const int64_t across = grid.size(0) / size;
  const Tensor by_square = ch::transpose(ch::reshape(grid, {across, size, across, size, -1}), 1, 2);
  return ch::reshape(by_square, {across * across, size * size, -1});
}

Tensor join(const Tensor& squares, int64_t side, int64_t size) {
  const Tensor by_square = ch::reshape(squares, {side / size, side / size, size, size, -1});
  return ch::reshape(ch::transpose(by_square, 1, 2), {side, side, -1});
}

// Moves a grid up and left. What falls off comes back on the other side.
Tensor rolled(Tensor grid, int64_t shift) {
  for (const int axis : {0, 1})
    grid = ch::cat({ch::slice(grid, axis, shift, grid.size(axis)), ch::slice(grid, axis, 0, shift)},
                   axis);
  return grid;
}

// One head with no weights, over [sequences, length, channels]. Nothing here is causal.
Tensor attend(const Tensor& queries, const Tensor& x, const Tensor& mask = {}) {
  const Tensor keys = ch::unsqueeze(x, 1);
  return ch::squeeze(ch::attention(ch::unsqueeze(queries, 1), keys, keys, {.mask = mask}), 1);
}

void shuffle_the_patches() {
  section("Does the order of the patches matter?");
  const Tensor patches = noise({1, 4, 8}, 1), positions = noise({4, 8}, 2),
               query = noise({1, 1, 8}, 3);
  const Tensor shuffled = ch::cat({ch::slice(patches, 1, 1, 4), ch::slice(patches, 1, 0, 1)}, 1);
  const auto summary = [&](const Tensor& x) { return attend(query, x + attend(x, x)); };
  agree("without positions, the summaries of an image and of its shuffle", summary(patches),
        summary(shuffled));
  claim("with positions, they differ",
        ch::amax(ch::abs(summary(patches + positions) - summary(shuffled + positions))).item() >
            0.01);
}

// Attention within windows of 4, on a grid of 8 that is first rolled by `shift`.
Tensor window_block(const Tensor& x, int64_t shift, bool masked = true) {
  const Tensor wrapped = (ch::arange(8) >= 8 - shift).to(ch::DType::i64);
  const Tensor regions = cut(ch::reshape(2 * ch::unsqueeze(wrapped, 1) + wrapped, {8, 8, 1}), 4);
  const Tensor mask = ch::unsqueeze(regions == ch::transpose(regions, 1, 2), 1);
  const Tensor windows = cut(rolled(x, shift), 4);
  return x + rolled(join(attend(windows, windows, masked ? mask : Tensor()), 8, 4), -shift);
}

// A patch has reached the output at (row, column) if its gradient from there is not zero.
Tensor reach(const std::function<Tensor(const Tensor&)>& model, int64_t row, int64_t column) {
  const Tensor x = noise({8, 8, 2}, 4).set_requires_grad();
  const Tensor output = ch::sum(ch::select(ch::select(model(x), 0, row), 0, column));
  return ch::sum(ch::abs(ch::grad(output, {x})[0]), {2}) > 0;
}

void print_side_by_side(const Tensors& maps) {
  for (int64_t row = 0; row < 8; ++row) {
    for (const Tensor& map : maps) {
      for (const double seen : ch::select(map, 0, row).to_vector())
        fmt::print("{}", seen != 0 ? '#' : '.');
      fmt::print("    ");
    }
    fmt::print("\n");
  }
}

int main() {
  section("A 4 by 4 image, in patches of 2 by 2");
  const Tensor image = ch::reshape(ch::arange(16, ch::DType::f64), {4, 4, 1});
  show("image", ch::squeeze(image, 2));
  show("patches", ch::squeeze(cut(image, 2), 2));

  shuffle_the_patches();

  section("Which patches reach the one at row 3, column 1?");
  const auto plain = [](const Tensor& x) { return window_block(window_block(x, 0), 0); };
  const auto shifted = [](const Tensor& x) { return window_block(window_block(x, 0), 2); };
  const auto unmasked = [](const Tensor& x) { return window_block(window_block(x, 0), 2, false); };
  const Tensors maps = {reach(plain, 3, 1), reach(shifted, 3, 1), reach(unmasked, 3, 1)};
  fmt::print("no shift    shifted     no mask\n");
  print_side_by_side(maps);
  claim("the shift lets a patch hear from beyond its window",
        ch::sum(maps[1]).item() > ch::sum(maps[0]).item());
  claim("the mask keeps the right edge away from the left",
        ch::sum(ch::select(maps[1], 1, 7)).item() == 0);

  section("The bias MLP's input, after training with a window of 8");
  const Tensor offsets = numbers({0, 1, 7, 15, 23});
  show("offset", offsets);
  show("linear", offsets / 7);
  show("log-spaced", ch::log(1 + 8 * offsets / 7) / std::log(8));
  return exit_status();
}
