// check_stage DRIVER SEED SECONDS SCRATCH RUNS STAGE…
//
// The report goes to standard output, and SCRATCH/verdict gets four lines: the checks passed, their
// number, a status and a detail. A stage that trains leaves a run in RUNS, unless that is empty.
#include <fstream>

#include "examples/track/checker/checks.hpp"

namespace track {

Tensor whole(int64_t number) { return ch::full({}, static_cast<double>(number), ch::DType::i64); }

Tensor wholes(const ch::Shape& numbers) {
  return ch::index_tensor(std::vector<int64_t>(numbers.begin(), numbers.end()),
                          {std::ssize(numbers)});
}

Tensor Trial::strided(const ch::Shape& shape) {
  ch::Shape strides;
  int64_t stride = 3;
  for (const int64_t size : shape) {
    strides = strides.followed_by({stride});
    stride = stride * size + 1;
  }
  return normal({stride + 2}).as_strided(shape, strides, 2);
}

NamedTensors Trial::expect_gradients(const std::string& op, NamedTensors inputs,
                                     const std::function<Tensor(NamedTensors&)>& f) {
  NamedTensors leaves = inputs;
  for (auto& [name, x] : leaves) {
    if (ch::is_floating(x.dtype())) x = ch::clone(x).set_requires_grad();
  }
  const Tensor y = f(leaves);
  inputs["dy"] = normal(y.shape());
  ch::backward(y, {.cotangent = inputs["dy"]});
  Expected expected = {{"y", y}};
  for (const auto& [name, x] : leaves) {
    if (x.requires_grad()) expected.emplace_back("d" + name, x.grad());
  }
  NamedTensors answer = student.ask(op, inputs);
  student.compare(answer, expected);
  return answer;
}

namespace {

std::optional<Fault> fault_in(const Check& check, Trial trial) {
  try {
    check.run(trial);
  } catch (const Fault& fault) {
    fmt::print("  FAILED  {}\n", check.name);
    for (const std::string& line : {fault.inputs, fault.detail}) {
      if (!line.empty()) fmt::print("          {}\n", line);
    }
    for (const std::string& hint : {fault.hint, std::string(check.hint)}) {
      if (!hint.empty() && fault.status != "unwritten") fmt::print("          hint: {}\n", hint);
    }
    return fault;
  }
  fmt::print("  ok      {}\n", check.name);
  return std::nullopt;
}

void check_stages(const std::vector<std::string>& words) {
  const std::filesystem::path scratch = words[3], runs = words[4];
  const Student student(words[0], scratch, std::stod(words[2]));
  int passed = 0, total = 0;
  std::optional<Fault> first;
  for (auto stage = words.begin() + 5; stage != words.end(); ++stage) {
    for (const std::vector<Check>& checks :
         {array_checks(), gradient_checks(), training_checks()}) {
      for (const Check& check : checks) {
        if (check.stage != std::stoi(*stage)) continue;
        const std::optional<Fault> fault =
            fault_in(check, {student, ch::RandomKey(std::stoull(words[1])).fork(check.name),
                             runs.empty() ? runs : runs / ("stage-" + *stage)});
        ++total;
        passed += fault ? 0 : 1;
        if (fault && !first)
          first = {fault->status, fmt::format("{}: {}", check.name, fault->detail)};
      }
    }
  }
  const Fault verdict = first.value_or(Fault{"passed", ""});
  std::ofstream(scratch / "verdict")
      << fmt::format("{}\n{}\n{}\n{}\n", passed, total, verdict.status, verdict.detail);
}

}  // namespace
}  // namespace track

int main(int argc, char** argv) try {
  ch::require(argc > 6, "needs DRIVER SEED SECONDS SCRATCH RUNS STAGE…");
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, 0));
  ch::set_thread_count(1);
  track::check_stages({argv + 1, argv + argc});
} catch (const std::exception& error) {
  fmt::print(stderr, "check_stage: {}\n", error.what());
  return 1;
}
