#include <clearhead/core.hpp>

static_assert(FMT_VERSION / 100 == 1001, "this must be the fmt that was installed with the core");

int main() {
  const clearhead::Tensor x = clearhead::full({}, 3).set_requires_grad();
  clearhead::backward(x * x);
  fmt::print("{}\n", x.grad());
  return x.grad().item() == 6 ? 0 : 1;
}
