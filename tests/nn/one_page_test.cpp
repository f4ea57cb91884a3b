#include "tests/support.hpp"

namespace one_page {
#include "examples/tiny_gpt.cpp"  // NOLINT
}

TEST_CASE("the model on one page has GPT's loss and gradients") {
  const Tensor windows = randint(256, {2, 10}, RandomKey(1));
  for (const bool qk_norm : {false, true}) {
    const GPT library({.qk_norm = qk_norm ? QKNormForm::rms : QKNormForm::none});
    one_page::TinyGPT page(qk_norm);
    library.to(DType::f64);
    page.to(DType::f64);
    // At their starting values, a gain in the wrong place would go unseen.
    uint64_t seed = 0;
    for (const auto& [name, weight] : library.weights()) {
      weight += 0.1 * noise(weight.shape(), ++seed);
      assign(page.weights().at(name), weight);
    }
    const Tensor expected = library.loss(windows), loss = page.loss(windows);
    CHECK_CLOSE(loss, expected, 1e-12);
    backward(expected + loss);
    NamedTensors gradients = page.gradients();
    if (!qk_norm)
      std::erase_if(gradients, [](const auto& entry) { return contains(entry.first, "qk_norm"); });
    CHECK(gradients.size() == (qk_norm ? 46 : 38));
    check_all_close(gradients, library.gradients(), 1e-9);
  }
}
