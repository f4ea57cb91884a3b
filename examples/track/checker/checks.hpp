// What each stage is checked for. Every check tries its smallest case first.
#pragma once

#include "examples/track/checker/student.hpp"

namespace track {

// One check's student and random numbers.
struct Trial {
  Tensor normal(const ch::Shape& shape) {
    return ch::randn(shape, ch::DType::f64, key.fork(++draws));
  }
  Tensor ids(int64_t count, const ch::Shape& shape) {
    return ch::randint(count, shape, key.fork(++draws));
  }
  // A view with an offset and with gaps, whose first axis is the fastest.
  Tensor strided(const ch::Shape& shape);

  void expect(const std::string& op, const NamedTensors& inputs, const Expected& expected) {
    student.compare(student.ask(op, inputs), expected);
  }
  // The result of `f` as y, and then the gradient of each input that is not of whole numbers.
  NamedTensors expect_gradients(const std::string& op, NamedTensors inputs,
                                const std::function<Tensor(NamedTensors&)>& f);

  Student student;
  ch::RandomKey key;
  std::filesystem::path run_folder;  // for a stage that trains; may be empty
  uint64_t draws = 0;
};

using Shapes = std::vector<ch::Shape>;
using ShapePairs = std::vector<std::pair<ch::Shape, ch::Shape>>;

Tensor whole(int64_t number);
Tensor wholes(const ch::Shape& numbers);

struct Check {
  int stage;
  const char *name, *hint;
  void (*run)(Trial&);
};

std::vector<Check> array_checks();     // stages 1 to 3
std::vector<Check> gradient_checks();  // 4 to 6, 8, 9, and 12's op
std::vector<Check> training_checks();  // 7, and 10 to 12

}  // namespace track
