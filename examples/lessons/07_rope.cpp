// RoPE: position as a rotation
#include "examples/lessons/lesson.hpp"

// One vector, placed at each position in turn: [positions, d].
Tensor placed(const Tensor& vector, const ch::Rotation& rotation) {
  return ch::rope(ch::expand(vector, {rotation.cos.size(0), vector.size(0)}), rotation);
}

// Row m and column n hold the product of q at position m with k at position n.
Tensor products(const Tensor& q, const Tensor& k, const ch::Rotation& rotation) {
  return ch::matmul(placed(q, rotation), ch::transpose(placed(k, rotation), 0, 1));
}

ch::Rotation angles_at(const Tensor& positions, int64_t size) {
  return ch::rope_angles(positions, size, ch::DType::f64);
}

int main() {
  section("One pair of channels, a quarter turn for each position");
  const Tensor angles = numbers({0, 1, 2, 3}, {4, 1}) * (std::numbers::pi / 2);
  const ch::Rotation quarter_turns = {ch::cos(angles), ch::sin(angles)};
  const Tensor q = numbers({2, 1}), k = numbers({3, 0});
  show("q at 0, 1, 2, 3", placed(q, quarter_turns));
  show("q . k", products(q, k, quarter_turns));

  section("Many pairs, many speeds");
  const ch::Rotation one_step = angles_at(numbers({1}), 8);
  const std::vector<double> cos = one_step.cos.to_vector(), sin = one_step.sin.to_vector();
  for (size_t pair = 0; pair < cos.size(); ++pair) {
    fmt::print("channels {} and {} turn once in {:.0f} positions\n", pair, pair + cos.size(),
               2 * std::numbers::pi / std::atan2(sin[pair], cos[pair]));
  }
  const Tensor long_q = noise({64}, 1), long_k = noise({64}, 2);
  const Tensor positions = ch::arange(16);
  agree("the products at positions 0 to 15 and at 1000 to 1015",
        products(long_q, long_k, angles_at(positions, 64)),
        products(long_q, long_k, angles_at(positions + 1000, 64)), 1e-9);
  const Tensor ones = ch::ones({64}, ch::DType::f64);
  const Tensor distances = numbers({0, 1, 10, 100, 1000});
  show("distance", distances);
  show("ones . ones", ch::select(products(ones, ones, angles_at(distances, 64)), 0, 0));

  section("The gradient turns back");
  const Tensor x = noise({16, 64}, 3).set_requires_grad();
  const Tensor dy = noise({16, 64}, 4);
  const Tensor y = ch::rope(x, angles_at(positions, 64));
  agree("the lengths before and after", ch::l2_norm(x, {1}), ch::l2_norm(y, {1}));
  agree("dx and dy turned by the opposite angles", ch::grad(y, {x}, {.cotangent = dy})[0],
        ch::rope(dy, angles_at(-positions, 64)));
  return exit_status();
}
