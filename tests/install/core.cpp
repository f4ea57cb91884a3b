#include <clearhead/core.hpp>

namespace ch = clearhead;

int main() {
  const ch::Tensor x = ch::tensor({1, 2, 3}, {3}).set_requires_grad();
  ch::backward(ch::sum(x * x));
  const ch::GPT model({.layers = 1});
  const double loss = model.loss(ch::randint(256, {2, 9}, ch::RandomKey(0))).item();
  return x.grad().to_vector() == std::vector<double>{2, 4, 6} && 5 < loss && loss < 6 ? 0 : 1;
}
