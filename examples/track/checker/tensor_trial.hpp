// From stage 4 on, the expected values come from Clearhead.
#pragma once

#include "examples/course/tensors.hpp"
#include "examples/track/checker/checks.hpp"

namespace track {

namespace ch = clearhead;
using ch::NamedTensors;
using ch::Tensor;

using Expected = std::vector<std::pair<std::string, Tensor>>;
using Formula = std::function<Tensor(NamedTensors&)>;

// A common mistake. An answer whose result is that of the wrong formula gets this hint.
struct Mistake {
  const char* hint;
  Formula formula;
};

struct TensorTrial {
  TensorTrial(Trial& trial);  // implicit, so that a check can take one by value

  Tensor normal(const ch::Shape& shape) {
    return ch::randn(shape, ch::DType::f64, key.fork(++draws));
  }
  Tensor ids(int64_t count, const ch::Shape& shape) {
    return ch::randint(count, shape, key.fork(++draws));
  }
  // A view with an offset and with gaps, whose first axis is the fastest.
  Tensor strided(const ch::Shape& shape);

  NamedTensors ask(const std::string& op, const NamedTensors& inputs,
                   course::Allowance allowance = {});
  void compare(const NamedTensors& answer, const Expected& expected) const;
  void expect(const std::string& op, const NamedTensors& inputs, const Expected& expected) {
    compare(ask(op, inputs), expected);
  }
  // Compares the formula's result as y, and then the gradient of each floating-point input.
  NamedTensors expect_gradients(const std::string& op, NamedTensors inputs, const Formula& formula,
                                const std::vector<Mistake>& mistakes = {},
                                course::Allowance allowance = {});

  course::Student& student;
  ch::RandomKey key;
  std::filesystem::path run_folder;
  uint64_t draws = 0;
};

Tensor whole(int64_t number);
Tensor wholes(const ch::Shape& numbers);

}  // namespace track
