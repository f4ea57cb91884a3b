// Checks one compiled answer to an exercise.
//
//   check_answer CHECKS.so SEED SECONDS FOLDER VERDICT COMMAND…
//   check_answer --run ANSWER.so REQUEST ANSWER
//
// The first form prints a report and writes the file VERDICT. It never loads the answer. Its
// COMMAND is the second form, which does, and which the grader puts in a sandbox.
#include <dlfcn.h>

#include "examples/course/checks.hpp"
#include "examples/course/hints.hpp"
#include "examples/course/message.hpp"
#include "examples/course/student.hpp"
#include "examples/course/tensors.hpp"

namespace {

using course::Array;
using course::Fault;
using course::matches;
using course::to_array;

Exercise load(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
  void* fill = library != nullptr ? dlsym(library, "load_exercise") : nullptr;
  if (fill == nullptr) {  // a function that is declared and never defined, for one
    const std::string error = dlerror();
    throw std::runtime_error("link: " + error.substr(error.find(": ") + 2));
  }
  Exercise exercise;
  reinterpret_cast<void (*)(Exercise&)>(fill)(exercise);
  return exercise;
}

// The inputs are named "x0", "x1" and so on, or "ids1" if they are whole numbers. The results are
// named "0", "1" and so on, and one that is still a todo() is absent.
void run_answer(const std::string& library, const std::string& request_file,
                const std::string& answer_file) {
  auto [op, arrays] = course::read_message<Array>(request_file);
  Tensors arguments;
  if (arrays.contains("dy")) arguments.push_back(course::to_tensor(arrays.extract("dy").mapped()));
  for (size_t i = 0; i < arrays.size(); ++i) {
    const std::string x = fmt::format("x{}", i), ids = fmt::format("ids{}", i);
    arguments.push_back(arrays.contains(x) ? course::to_tensor(arrays[x])
                                           : course::to_tensor(arrays[ids]).to(ch::DType::i64));
  }
  course::Message<Array> answer;
  try {
    const ch::NoGrad by_hand;
    const Exercise exercise = load(library);
    const Tensors results =
        op == "forward" ? Tensors{exercise.forward(arguments)} : exercise.backward(arguments);
    answer.arrays["count"] = course::array_of({}, {static_cast<double>(results.size())});
    for (size_t i = 0; i < results.size(); ++i)
      answer.arrays[std::to_string(i)] = to_array(results[i]);
  } catch (const std::exception& error) {
    answer = {error.what()};
  }
  course::write_message(answer_file, answer);
}

class Trial {
 public:
  Trial(const Exercise& exercise, course::Student& student, Draw draw) : student_(student) {
    Tensors inputs;
    for (const Input& input : exercise.inputs(draw)) {
      shapes_ +=
          fmt::format("{}{} {}", shapes_.empty() ? "" : ", ", input.name, input.value.shape());
      request_[fmt::format("{}{}", ch::is_floating(input.value.dtype()) ? "x" : "ids",
                           inputs.size())] = to_array(input.value);
      inputs.push_back(ch::clone(input.value).set_requires_grad(!input.constant));
      if (input.constant) continue;
      variables_.push_back(inputs.back());
      gradient_names_.push_back("d" + input.name);
    }
    y_ = exercise.reference(inputs);
    dy_ = draw.normal(y_.shape());
  }

  // Prints nothing unless something is wrong.
  Fault run() {
    try {
      const Array y = ask("forward", request_, 1)[0], expected = to_array(y_);
      if (!matches(y, expected)) throw fault_in("forward", y, expected, course::hint(y, expected));
      right_so_far_ = "forward";
      check_gradients();
      return {"passed", ""};
    } catch (const Fault& fault) {
      fmt::print("  with {}\n", shapes_);
      if (!right_so_far_.empty()) fmt::print("  {}: right\n", right_so_far_);
      fmt::print("  {}\n", fault.detail);
      if (!fault.hint.empty()) fmt::print("  hint: {}\n", fault.hint);
      return fault;
    }
  }

 private:
  using Results = std::vector<Array>;

  Results ask(const std::string& op, const course::Arrays& request, size_t count) const {
    course::Arrays answer;
    try {
      answer = student_.ask(op, request);
    } catch (Fault& fault) {
      if (fault.detail.starts_with("it threw")) fault.detail.replace(0, 2, op);
      throw;
    }
    const Array wanted = course::array_of({}, {static_cast<double>(count)});
    student_.require(matches(answer["count"], wanted),
                     fmt::format("{} must return {} gradients", op, count));
    Results results(count);
    for (size_t i = 0; i < count; ++i) results[i] = answer[std::to_string(i)];
    return results;
  }

  Results given_gradients(const Tensor& dy) const {
    course::Arrays request = request_;
    request["dy"] = to_array(dy);
    return ask("backward", request, variables_.size());
  }

  Results right_gradients(const Tensor& dy) const {
    Results results;
    for (const Tensor& gradient : ch::grad(y_, variables_, {.cotangent = dy, .keep_graph = true}))
      results.push_back(to_array(gradient));
    return results;
  }

  void check_gradients() {
    const Results given = given_gradients(dy_), expected = right_gradients(dy_);
    for (size_t i = 0; i < given.size(); ++i) {
      if (!matches(given[i], expected[i])) {
        throw fault_in(gradient_names_[i], given[i], expected[i],
                       gradient_hint(i, given, expected));
      }
      right_so_far_ += ", " + gradient_names_[i];
    }
  }

  // Patterns that only a gradient can show, and then the general ones.
  std::string gradient_hint(size_t i, const Results& given, const Results& expected) const {
    for (size_t other = 0; other < expected.size(); ++other) {
      if (matches(given[i], expected[other])) {
        return fmt::format("that is {}: return the gradients in the order of the inputs",
                           gradient_names_[other]);
      }
    }
    std::string general = course::hint(given[i], expected[i]);
    if (!general.empty() || !given[i].storage) return general;
    const Tensor ones = ch::ones_like(dy_);
    const Array right_for_ones = right_gradients(ones)[i];
    if (matches(given[i], right_for_ones)) return "dy is not used: the chain rule needs it";
    if (matches(given_gradients(ones)[i], right_for_ones)) {
      return "it is right when dy is all ones: look at which part of dy goes where";
    }
    return "";
  }

  static Fault fault_in(const std::string& what, const Array& given, const Array& expected,
                        const std::string& hint) {
    if (!given.storage) return {"unwritten", what + ": it is still a todo()"};
    return {"wrong", what + ": " + course::worst_element(given, expected), "",
            hint.empty() ? "no simple pattern: check the axis of each sum, and look for a missing "
                           "term or a transposed operand"
                         : hint};
  }

  course::Student& student_;
  course::Arrays request_;
  Tensors variables_;
  std::vector<std::string> gradient_names_;
  std::string shapes_, right_so_far_;
  Tensor y_, dy_;
};

// Lengthens every axis until the inputs are too many for finite differences.
Draw large_draw(const Exercise& exercise, uint64_t seed) {
  for (int64_t smallest = 8;; smallest += smallest / 4) {
    Draw draw(seed, Draw::trials, smallest);
    int64_t count = 0;
    for (const Input& input : exercise.inputs(draw))
      count += input.constant ? 0 : input.value.numel();
    if (count >= course::large_input || smallest >= course::large_input)
      return {seed, Draw::trials, smallest};
  }
}

Fault check(const Exercise& exercise, course::Student student, uint64_t seed) {
  for (int trial = 0; trial < Draw::trials; ++trial) {
    Fault verdict = Trial(exercise, student, Draw(seed, trial)).run();
    if (verdict.status != "passed") return verdict;
  }
  return Trial(exercise, student, large_draw(exercise, seed)).run();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  // So that what an answer printed before a crash is not lost.
  static_cast<void>(std::setvbuf(stdout, nullptr, _IONBF, 0));
  ch::set_thread_count(1);
  if (words.size() == 4 && words[0] == "--run") {
    run_answer(words[1], words[2], words[3]);
    return 0;
  }
  ch::require(words.size() > 5, "needs CHECKS.so SEED SECONDS FOLDER VERDICT COMMAND…");
  const Fault verdict =
      check(load(words[0]), {{words.begin() + 5, words.end()}, words[3], std::stod(words[2])},
            std::stoull(words[1]));
  course::write_verdict(words[4], verdict, verdict.status == "passed" ? 1 : 0, 1);
} catch (const std::exception& error) {
  fmt::print(stderr, "check_answer: {}\n", error.what());
  return 1;
}
