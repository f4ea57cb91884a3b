// check_stage STAGE SEED SECONDS FOLDER VERDICT RUN COMMAND…
//
// COMMAND starts the driver, which is given its requests through files in FOLDER. The report goes
// to standard output. A stage that trains leaves its run in RUN, unless that is empty.
// With -DARRAYS_ONLY this program checks only stages 1 to 3, and needs no library.
#include <cstdio>
#include <optional>

#include "examples/track/checker/checks.hpp"

namespace track {
namespace {

std::vector<Check> checks_of(int stage) {
  std::vector<Check> checks = array_checks();
#ifndef ARRAYS_ONLY
  for (const std::vector<Check>& more : {gradient_checks(), training_checks()})
    checks.insert(checks.end(), more.begin(), more.end());
#endif
  std::erase_if(checks, [&](const Check& check) { return check.stage != stage; });
  if (checks.empty()) throw std::invalid_argument("this stage has no checks");
  return checks;
}

std::optional<Fault> fault_in(const Check& check, Trial trial) {
  try {
    check.run(trial);
  } catch (const Fault& fault) {
    std::printf("  FAILED  %s\n", check.name);
    for (const std::string& line : {fault.inputs, fault.detail}) {
      if (!line.empty()) std::printf("          %s\n", line.c_str());
    }
    if (fault.status != "unwritten")
      std::printf("          hint: %s\n", fault.hint.empty() ? check.hint : fault.hint.c_str());
    return fault;
  }
  std::printf("  ok      %s\n", check.name);
  return std::nullopt;
}

void check_stage(const std::vector<std::string>& words) {
  const course::Student student({words.begin() + 6, words.end()}, words[3], std::stod(words[2]));
  const std::vector<Check> checks = checks_of(std::stoi(words[0]));
  Fault verdict = {"passed", ""};
  int passed = 0;
  for (const Check& check : checks) {
    const auto fault = fault_in(check, {student, std::stoull(words[1]), check.name, words[5]});
    if (!fault) {
      ++passed;
      continue;
    }
    if (verdict.detail.empty()) verdict = {fault->status, check.name + (": " + fault->detail)};
    if (check.is_required) {
      std::puts("          The stage earns nothing until this check passes.");
      passed = 0;
      break;
    }
  }
  course::write_verdict(words[4], verdict, passed, static_cast<int>(checks.size()));
}

}  // namespace
}  // namespace track

int main(int argc, char** argv) try {
  if (argc < 8) throw std::invalid_argument("needs STAGE SEED SECONDS FOLDER VERDICT RUN COMMAND");
  static_cast<void>(std::setvbuf(stdout, nullptr, _IONBF, 0));
  track::check_stage({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "check_stage: %s\n", error.what());
  return 1;
}
