// What the second half of an exercise's file uses. docs/teaching.md shows how to write one.
#pragma once

#include "examples/course/exercise.hpp"

// The random sizes and values of one trial. They depend on nothing but the seed and the trial.
class Draw {
 public:
  Draw(uint64_t seed, int trial, int64_t smallest_size = 2)
      : key_(ch::RandomKey(seed).fork(trial)), trial_(trial), smallest_size_(smallest_size) {}

  static constexpr int trials = 4;  // with small sizes; a last one has large sizes
  int trial() const { return trial_; }

  // In the first trial all sizes are equal, so that a missing transpose gives wrong values, from
  // which a hint can be drawn. In the others any five in a row differ, so that no axis can stand in
  // for another.
  int64_t size() {
    return trial_ == 0 ? 3 : smallest_size_ + (key_.below(5, 0) + sizes_drawn_++) % 5;
  }

  Tensor normal(const ch::Shape& shape) { return ch::randn(shape, ch::DType::f64, next()); }
  Tensor ids(int64_t count, const ch::Shape& shape) { return ch::randint(count, shape, next()); }

 private:
  ch::RandomKey next() { return key_.fork(++tensors_drawn_); }

  ch::RandomKey key_;
  int trial_;
  int64_t smallest_size_, sizes_drawn_ = 0, tensors_drawn_ = 0;
};

struct Input {
  std::string name;
  Tensor value;
  bool constant = !ch::is_floating(value.dtype());  // then backward returns no gradient for it
};
using Inputs = std::vector<Input>;

// An answer and its checks, as the checker sees them.
struct Exercise {
  std::function<Tensor(const Tensors&inputs)> forward, reference;
  std::function<Tensors(const Tensors& dy_and_inputs)> backward;
  std::function<Inputs(Draw&)> inputs;
};

// Turns f(a, b, …) into a function of one list.
template <class Result, class... Parameters>
auto taking_a_list(const char* name, Result (*f)(Parameters...)) {
  return [name, f](const Tensors& arguments) {
    ch::require(arguments.size() == sizeof...(Parameters), "{} must take {} tensors, not {}", name,
                arguments.size(), sizeof...(Parameters));
    return [&]<size_t... I>(std::index_sequence<I...>) { return f(arguments[I]...); }
    (std::index_sequence_for<Parameters...>());
  };
}
