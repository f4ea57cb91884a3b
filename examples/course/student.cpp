#include "examples/course/student.hpp"

#include "examples/course/hints.hpp"
#include "examples/course/message.hpp"
#include "examples/course/process.hpp"

namespace course {
namespace {

// Arrays are described by their layout, and arguments such as an axis or a shape by their values.
std::string describe(const std::string& op, const Arrays& inputs) {
  std::string text;
  for (const auto& [name, x] : inputs) {
    if (name.find('.') != name.npos || name == "dy") continue;  // a model has too many weights
    text += (text.empty() ? "" : ", ") + name + " ";
    if (x.rank() > 1 || count_of(x.shape) > 8 || !x.is_whole) {
      text += to_string(x.shape);
      if (x.strides != array_of(x.shape, {}).strides)
        text += " with strides " + to_string(x.strides);
    } else {
      const Numbers numbers = x.numbers();
      text += "= " + (x.rank() == 0 ? text_of(numbers[0])
                                    : to_string(Index(numbers.begin(), numbers.end())));
    }
  }
  return (op.starts_with("d_") ? op.substr(2) : op) + " with " + text;
}

std::string hint_for_slowness(const Arrays& inputs) {
  int64_t count = 0;
  for (const auto& [name, x] : inputs) count += count_of(x.shape);
  if (count < large_input || !inputs.contains("dy")) return "";
  return "this input is large on purpose: a derived gradient costs about as much as one forward "
         "pass, and finite differences cost a forward pass for each number";
}

}  // namespace

Student::Student(std::vector<std::string> command, const std::string& folder, double seconds)
    : command_(std::move(command)),
      request_(folder + "/request"),
      answer_(folder + "/answer"),
      seconds_(seconds) {
  command_.insert(command_.end(), {request_, answer_});
}

Arrays Student::ask(const std::string& op, const Arrays& inputs, Allowance allowance) {
  asked_ = describe(op, inputs);
  write_message<Array>(request_, {op, inputs});
  std::ofstream(answer_).close();  // it starts empty, and is all that the sandbox lets be written
  const double seconds = seconds_ * allowance.patience;
  const Exit exit = run_process(command_, {seconds, allowance.bytes});
  if (exit.timed_out)
    throw Fault{"timed out", text_of("it ran for over ", seconds, " s"), asked_,
                hint_for_slowness(inputs)};
  if (!exit.crash.empty()) throw Fault{"crashed", "it was stopped by " + exit.crash, asked_};

  Message<Array> answer;
  try {
    answer = read_message<Array>(answer_);
  } catch (const std::runtime_error&) {
    throw Fault{"crashed", "it ended the program early", asked_};
  }
  if (answer.text.starts_with("todo: "))
    throw Fault{"unwritten", answer.text.substr(6) + " is still a todo()"};
  if (answer.text.starts_with("link: ")) throw Fault{"compile error", answer.text.substr(6)};
  require(answer.text.empty(), "it threw: " + answer.text);
  for (const auto& [name, x] : answer.arrays) {
    if (x.fits_its_storage()) continue;
    require(false, text_of(name, " has the shape ", to_string(x.shape), ", the strides ",
                           to_string(x.strides), " and the offset ", x.offset,
                           ", which do not fit its storage of ", x.storage->size(), " numbers"));
  }
  return answer.arrays;
}

void Student::compare(const Arrays& answer, const Expected& expected) const {
  std::string right;
  for (const auto& [name, ours] : expected) {
    require(answer.contains(name), name + " is missing");
    const Array& theirs = answer.at(name);
    if (!matches(theirs, ours)) {
      throw Fault{"wrong", right + name + ": " + worst_element(theirs, ours), asked_,
                  exact_hint(theirs, ours)};
    }
    right = "all is right up to " + name + ", and the first to differ is ";
  }
}

void Student::require(bool holds, const std::string& detail) const {
  if (!holds) throw Fault{"wrong", detail, asked_};
}

void write_verdict(const std::string& path, const Fault& verdict, int passed, int total) {
  std::ofstream out(path, std::ios::binary);
  out << verdict.status << '\n' << passed << '\n' << total << '\n' << verdict.detail << std::endl;
  if (!out) throw std::runtime_error("cannot write " + path);
}

}  // namespace course
