// A student's code, as a checker sees it: another process, which is given inputs and answers. It
// never sees the expected values, and it has no say in the verdict.
#pragma once

#include "examples/course/array.hpp"

namespace course {

// Why a check failed. The status is one of those that docs/teaching.md lists.
struct Fault {
  std::string status, detail;
  std::string inputs = {}, hint = {};
};

// Results in the order in which they are made, so that the first to differ is the cause.
using Expected = std::vector<std::pair<std::string, Array>>;

// A derivation is quick on this many numbers. Finite differences need a forward pass for each.
constexpr int64_t large_input = 200'000;

struct Allowance {
  double patience = 1;  // multiplies the time limit
  int64_t bytes = 0;    // see Limits
};

class Student {
 public:
  // The command is given two more arguments: the files `request` and `answer` in the folder.
  Student(std::vector<std::string> command, const std::string& folder, double seconds);

  // Each of these throws a Fault.
  Arrays ask(const std::string& op, const Arrays& inputs, Allowance allowance = {});
  void compare(const Arrays& answer, const Expected& expected) const;
  void require(bool holds, const std::string& detail) const;

 private:
  std::vector<std::string> command_;
  std::string request_, answer_;
  double seconds_;
  std::string asked_;
};

// Writes the lines that the course's scripts read: the status, the checks passed, the number of
// checks, and the detail.
void write_verdict(const std::string& path, const Fault& verdict, int passed, int total);

}  // namespace course
