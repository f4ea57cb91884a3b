// The demo's question: "Ada wrote 48213. Ben typed " …
#pragma once

#include "nn/gpt.hpp"

namespace clearhead::cli {

struct Quiz {
  // Of stories whose numbers are not in the training text, the share that it ends with all five
  // digits right.
  double accuracy = 0;
  std::string question, right_answer, answer;  // the first
  // The head that looks most at the digit to copy, and a line for each digit of where it looks.
  std::string gaze;
  double weight_on_digit = 0;
  int64_t layer = 0, head = 0;
};

Quiz take_quiz(const GPT& model);

}  // namespace clearhead::cli
