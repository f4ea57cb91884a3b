// What each stage is checked for. Every check tries its smallest case first.
#pragma once

#include "examples/course/student.hpp"

namespace track {

using course::Fault;

// What one check is given.
struct Trial {
  course::Student student;
  uint64_t seed;
  const char* name;
  std::string run_folder;  // for a stage that trains; may be empty
};

struct Check {
  int stage;
  const char* name;
  const char* hint;  // shown unless the symptom suggests a better one
  std::function<void(Trial&)> run;
  bool is_required = false;  // if it fails, the stage's other checks earn nothing
};

std::vector<Check> array_checks();     // stages 1 to 3, which need none of Clearhead
std::vector<Check> gradient_checks();  // 4 to 6, 8, 9, and 12's op
std::vector<Check> training_checks();  // 7, and 10 to 12

}  // namespace track
