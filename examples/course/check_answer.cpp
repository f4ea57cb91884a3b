// Loads one compiled answer and checks it:   check_answer ANSWER.so CHECKS.so SEED VERDICT_FILE
//
// The report goes to standard output. The verdict goes to a file, and last of all, so that an
// answer that ends the program early has not passed.
#include <dlfcn.h>

#include <fstream>

#include "examples/course/checks.hpp"
#include "examples/course/hints.hpp"

namespace {

struct Verdict {
  std::string status, detail;
};

class Trial {
 public:
  Trial(const Exercise& exercise, Draw draw) : exercise_(exercise) {
    for (const Input& input : exercise.inputs(draw)) {
      shapes_ +=
          fmt::format("{}{} {}", shapes_.empty() ? "" : ", ", input.name, input.value.shape());
      inputs_.push_back(ch::clone(input.value).set_requires_grad(!input.constant));
      if (input.constant) continue;
      variables_.push_back(inputs_.back());
      gradient_names_.push_back("d" + input.name);
    }
    y_ = exercise.reference(inputs_);
    dy_ = draw.normal(y_.shape());
  }

  // Prints nothing unless something is wrong.
  Verdict run() {
    const ch::NoGrad by_hand;
    const char* stage = "forward";
    try {
      const Tensor y = exercise_.forward(copies_of_inputs());
      if (!course::matches(y, y_)) return report("forward", y, y_, course::hint(y, y_));
      right_so_far_ = "forward";
      stage = "backward";
      return check_gradients();
    } catch (const std::exception& error) {
      return complain("wrong", fmt::format("{} threw: {}", stage, error.what()));
    }
  }

 private:
  // Fresh for each call, in case the answer writes into them.
  Tensors copies_of_inputs() const {
    Tensors copies;
    for (const Tensor& x : inputs_) copies.push_back(ch::clone(x));
    return copies;
  }

  Tensors given_gradients(const Tensor& dy) const {
    Tensors arguments = copies_of_inputs();
    arguments.insert(arguments.begin(), ch::clone(dy));
    return exercise_.backward(arguments);
  }

  Tensors right_gradients(const Tensor& dy) const {
    return ch::grad(y_, variables_, {.cotangent = dy, .keep_graph = true});
  }

  Verdict check_gradients() {
    const Tensors given = given_gradients(dy_), expected = right_gradients(dy_);
    if (given.size() != expected.size()) {
      return complain("wrong", fmt::format("backward must return {} gradients, not {}",
                                           expected.size(), given.size()));
    }
    for (size_t i = 0; i < given.size(); ++i) {
      if (!course::matches(given[i], expected[i])) {
        return report(gradient_names_[i], given[i], expected[i], gradient_hint(i, given, expected));
      }
      right_so_far_ += ", " + gradient_names_[i];
    }
    return {"passed", ""};
  }

  // Patterns that only a gradient can show, and then the general ones.
  std::string gradient_hint(size_t i, const Tensors& given, const Tensors& expected) const {
    for (size_t other = 0; other < expected.size(); ++other) {
      if (course::matches(given[i], expected[other])) {
        return fmt::format("that is {}: return the gradients in the order of the inputs",
                           gradient_names_[other]);
      }
    }
    std::string general = course::hint(given[i], expected[i]);
    if (!general.empty() || !given[i].defined()) return general;
    const Tensor ones = ch::ones_like(dy_), right_for_ones = right_gradients(ones)[i];
    if (course::matches(given[i], right_for_ones)) return "dy is not used: the chain rule needs it";
    if (course::matches(given_gradients(ones).at(i), right_for_ones)) {
      return "it is right when dy is all ones: look at which part of dy goes where";
    }
    return "";
  }

  Verdict report(const std::string& what, const Tensor& given, const Tensor& expected,
                 const std::string& hint) const {
    if (!given.defined()) return complain("unwritten", what + ": it is still a todo()");
    Verdict verdict =
        complain("wrong", fmt::format("{}: {}", what, course::worst_element(given, expected)));
    fmt::print("  hint: {}\n", hint.empty() ? "no simple pattern: check the axis of each sum, and "
                                              "look for a missing term or a transposed operand"
                                            : hint);
    return verdict;
  }

  Verdict complain(const std::string& status, const std::string& detail) const {
    fmt::print("  with {}\n", shapes_);
    if (!right_so_far_.empty()) fmt::print("  {}: right\n", right_so_far_);
    fmt::print("  {}\n", detail);
    return {status, detail};
  }

  const Exercise& exercise_;
  Tensors inputs_, variables_;
  std::vector<std::string> gradient_names_;
  std::string shapes_, right_so_far_;
  Tensor y_, dy_;
};

Verdict check(const char* answer, const char* checks, uint64_t seed) {
  Exercise exercise;
  for (const char* path : {answer, checks}) {
    void* library = dlopen(path, RTLD_NOW);
    void* load = library != nullptr ? dlsym(library, "load_exercise") : nullptr;
    if (load == nullptr) {  // a function that is declared and never defined, for one
      const std::string error = dlerror();
      const std::string cause = error.substr(error.find(": ") + 2);
      fmt::print("  {}\n", cause);
      return {"compile error", cause};
    }
    reinterpret_cast<void (*)(Exercise&)>(load)(exercise);
  }
  Verdict verdict;
  for (int trial = 0; trial < Draw::trials; ++trial) {
    verdict = Trial(exercise, Draw(seed, trial)).run();
    if (verdict.status != "passed") break;
  }
  return verdict;
}

}  // namespace

int main(int argc, char** argv) try {
  ch::require(argc == 5, "needs a compiled answer, its checks, a seed and a file for the verdict");
  // So that what an answer printed before a crash is not lost.
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, 0));
  ch::set_thread_count(1);
  const Verdict verdict = check(argv[1], argv[2], std::stoull(argv[3]));
  ch::require(bool(std::ofstream(argv[4]) << verdict.status + "\n" + verdict.detail + "\n"
                                          << std::flush),
              "cannot write {}", argv[4]);
} catch (const std::exception& error) {
  fmt::print(stderr, "check_answer: {}\n", error.what());
  return 1;
}
