#include "examples/track/checker/student.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fmt/ranges.h>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>
#include <thread>

#include "examples/course/hints.hpp"

namespace track {
namespace {

// With its own strides and offset, so that the student meets views that are not contiguous.
std::string array_text(const std::string& name, const Tensor& given) {
  const Tensor x = ch::detach(given).to(ch::DType::f64);
  std::string shape, strides;
  int64_t end = x.offset() + 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape += fmt::format(" {}", x.size(axis));
    strides += fmt::format(" {}", x.strides()[axis]);
    end += (x.size(axis) - 1) * x.strides()[axis];
  }
  if (x.numel() == 0) end = 0;
  std::string text =
      fmt::format("{} {}{}{} {} {}", name, x.rank(), shape, strides, x.offset(), end);
  for (const double value : x.as_strided({end}, {1}, 0).to_vector())
    text += fmt::format(" {}", value);
  return text + "\n";
}

Tensor read_array(std::istream& in) {
  const auto read_shape = [&](int64_t rank) {
    ch::Shape shape;
    for (int64_t size = 0; std::ssize(shape) < rank && in >> size;)
      shape = shape.followed_by({size});
    return shape;
  };
  int64_t rank = 0, offset = 0, count = 0;
  in >> rank;
  const ch::Shape shape = read_shape(rank), strides = read_shape(rank);
  in >> offset >> count;
  std::vector<double> values;
  for (std::string word; std::ssize(values) < count && in >> word;)
    values.push_back(std::strtod(word.c_str(), nullptr));
  return ch::tensor(values, {count}, ch::DType::f64).as_strided(shape, strides, offset);
}

std::string describe(const std::string& op, const NamedTensors& inputs) {
  std::string text;
  for (const auto& [name, x] : inputs) {
    if (name.find('.') != name.npos || name == "dy")
      continue;  // a model has too many weights to list
    text += fmt::format("{}{} ", text.empty() ? "" : ", ", name);
    if (ch::is_floating(x.dtype()) || x.rank() > 1) {
      text += fmt::format("{}{}", x.shape(),
                          x.is_contiguous() ? "" : fmt::format(" with strides {}", x.strides()));
    } else {
      text += fmt::format("= {}", fmt::join(x.to_vector(), " by "));
    }
  }
  return fmt::format("{} with {}", op.starts_with("d_") ? op.substr(2) : op, text);
}

}  // namespace

void Student::run(double seconds) const {
  std::array<std::string, 3> words = {driver_, scratch_ / "request", scratch_ / "answer"};
  const std::array<char*, 4> arguments = {words[0].data(), words[1].data(), words[2].data(),
                                          nullptr};
  pid_t process = 0;
  ch::require(posix_spawn(&process, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0,
              "cannot start {}", words[0]);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  int status = 0;
  while (waitpid(process, &status, WNOHANG) == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (std::chrono::steady_clock::now() < deadline) continue;
    kill(process, SIGKILL);
    waitpid(process, nullptr, 0);
    throw Fault{"timed out", fmt::format("it ran for over {:g} s", seconds), asked_};
  }
  if (WIFSIGNALED(status))
    throw Fault{"crashed",
                fmt::format("it was stopped by a signal: {}", strsignal(WTERMSIG(status))), asked_};
  if (!std::filesystem::exists(words[2]))
    throw Fault{"crashed", "it ended the program early", asked_};
}

NamedTensors Student::ask(const std::string& op, const NamedTensors& inputs, double patience) {
  asked_ = describe(op, inputs);
  std::string request = op + "\n";
  for (const auto& [name, x] : inputs) request += array_text(name, x);
  ch::require(bool(std::ofstream(scratch_ / "request") << request << std::flush),
              "cannot write in {}", scratch_.string());
  std::filesystem::remove(scratch_ / "answer");
  run(seconds_ * patience);

  std::ifstream in(scratch_ / "answer");
  NamedTensors answer;
  for (std::string name, rest; in >> name;) {
    if (name == "threw" && std::getline(in >> std::ws, rest)) {
      if (rest.starts_with("todo: "))
        throw Fault{"unwritten", rest.substr(6) + " is still a todo()"};
      throw Fault{"wrong", "it threw: " + rest, asked_};
    }
    try {
      answer[name] = read_array(in);
    } catch (const ch::InputError& error) {
      throw Fault{"wrong", fmt::format("{} is not a valid array: {}", name, error.what()), asked_};
    }
  }
  return answer;
}

void Student::compare(const NamedTensors& answer, const Expected& expected) const {
  std::string right;
  for (const auto& [name, wanted] : expected) {
    require(answer.contains(name), fmt::format("{} is missing", name));
    const Tensor ours = ch::detach(wanted).to(ch::DType::f64), &theirs = answer.at(name);
    if (!course::matches(theirs, ours)) {
      throw Fault{"wrong",
                  fmt::format("{}{}: {}", right, name, course::worst_element(theirs, ours)), asked_,
                  course::hint(theirs, ours)};
    }
    right = fmt::format("all is right up to {}, and the first to differ is ", name);
  }
}

void Student::require(bool holds, const std::string& detail) const {
  if (!holds) throw Fault{"wrong", detail, asked_};
}

}  // namespace track
