// Runs a student's program, and stops it if it takes too long.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace course {

struct Limits {
  double seconds;
  int64_t bytes = 0;  // of address space, which only Linux enforces; 0 leaves the limit as it is
};

struct Exit {
  bool timed_out = false;
  std::string crash = {};  // what stopped it, such as "SIGSEGV"
};

Exit run_process(std::vector<std::string> command, Limits limits);

}  // namespace course
