// A student's code, as the checks see it: another process, which is given inputs and answers.
#pragma once

#include <clearhead/clearhead.hpp>
#include <optional>

namespace ch = clearhead;
using ch::NamedTensors;
using ch::Tensor;

namespace track {

// Why a check failed. The status is one of those that docs/teaching.md lists.
struct Fault {
  std::string status, detail;
  std::string inputs = {}, hint = {};
};

// Results in the order in which they are made, so that the first to differ is the cause.
using Expected = std::vector<std::pair<std::string, Tensor>>;

class Student {
 public:
  Student(std::filesystem::path driver, std::filesystem::path scratch, double seconds)
      : driver_(std::move(driver)), scratch_(std::move(scratch)), seconds_(seconds) {}

  // Each of these throws a Fault. `patience` multiplies the time that is allowed.
  NamedTensors ask(const std::string& op, const NamedTensors& inputs, double patience = 1);
  void compare(const NamedTensors& answer, const Expected& expected) const;
  void require(bool holds, const std::string& detail) const;

 private:
  void run(double seconds) const;

  std::filesystem::path driver_, scratch_;
  double seconds_;
  std::string asked_;
};

}  // namespace track
