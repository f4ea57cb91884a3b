#include "examples/track/checker/tensor_trial.hpp"

#include "examples/course/hints.hpp"

namespace track {

Tensor whole(int64_t number) { return ch::full({}, static_cast<double>(number), ch::DType::i64); }

Tensor wholes(const ch::Shape& numbers) {
  return ch::index_tensor(std::vector<int64_t>(numbers.begin(), numbers.end()),
                          {std::ssize(numbers)});
}

TensorTrial::TensorTrial(Trial& trial)
    : student(trial.student),
      key(ch::RandomKey(trial.seed).fork(trial.name)),
      run_folder(trial.run_folder) {
  ch::set_thread_count(1);
}

Tensor TensorTrial::strided(const ch::Shape& shape) {
  ch::Shape strides;
  int64_t stride = 3;
  for (const int64_t size : shape) {
    strides.push_back(stride);
    stride = stride * size + 1;
  }
  return normal({stride + 2}).as_strided(shape, strides, 2);
}

NamedTensors TensorTrial::ask(const std::string& op, const NamedTensors& inputs,
                              course::Allowance allowance) {
  course::Arrays request;
  for (const auto& [name, x] : inputs) request[name] = course::to_array(x);
  NamedTensors answer;
  for (const auto& [name, x] : student.ask(op, request, allowance)) {
    student.require(x.rank() <= ch::max_rank, name + " has too many axes");
    answer[name] = course::to_tensor(x);
  }
  return answer;
}

void TensorTrial::compare(const NamedTensors& answer, const Expected& expected) const {
  course::Arrays theirs;
  course::Expected ours;
  for (const auto& [name, x] : expected) {
    ours.emplace_back(name, course::to_array(x));
    if (answer.contains(name)) theirs[name] = course::to_array(answer.at(name));
  }
  student.compare(theirs, ours);
}

NamedTensors TensorTrial::expect_gradients(const std::string& op, NamedTensors inputs,
                                           const Formula& formula,
                                           const std::vector<Mistake>& mistakes,
                                           course::Allowance allowance) {
  NamedTensors leaves = inputs;
  for (auto& [name, x] : leaves) {
    if (ch::is_floating(x.dtype())) x = ch::clone(x).set_requires_grad();
  }
  const Tensor y = formula(leaves);
  inputs["dy"] = normal(y.shape());
  ch::backward(y, {.cotangent = inputs["dy"]});
  Expected expected = {{"y", y}};
  for (const auto& [name, x] : leaves) {
    if (x.requires_grad()) expected.emplace_back("d" + name, x.grad());
  }
  NamedTensors answer = ask(op, inputs, allowance);
  try {
    compare(answer, expected);
  } catch (Fault& fault) {
    const auto gave = [theirs = course::to_array(answer["y"])](const Tensor& result) {
      return course::matches(theirs, course::to_array(result));
    };
    for (const Mistake& mistake : mistakes) {
      if (!gave(y) && gave(mistake.formula(inputs))) fault.hint = mistake.hint;
    }
    throw;
  }
  return answer;
}

}  // namespace track
