#include "lab/cli/demo_quiz.hpp"

#include <sstream>

#include "lab/inference/generate.hpp"
#include "lab/inference/patterns.hpp"
#include "nn/ops.hpp"
#include "nn/stories.hpp"
#include "tensor/create.hpp"

namespace clearhead::cli {
namespace {

constexpr int64_t questions = 200, digits = 5, written_at = 10, typed_at = 27;

std::vector<std::string> unseen_stories() {
  const std::string learned = generate_copying_stories();
  std::istringstream lines(generate_copying_stories(2 * questions, 1));
  std::vector<std::string> stories;
  for (std::string line; std::ssize(stories) < questions && std::getline(lines, line);) {
    if (learned.find(line.substr(written_at, digits)) == learned.npos) stories.push_back(line);
  }
  return stories;
}

void find_gaze(const GPT& model, const std::string& story, Quiz& quiz) {
  const std::vector<int64_t> ids(story.begin(), story.end());
  const Tensor patterns =
      cat(attention_patterns(model, index_tensor(ids, {1, std::ssize(ids)}))).to(Device::cpu);
  // A digit is predicted at the place before its own.
  const auto row_of = [&](const Tensor& heads, int64_t digit) {
    return select(heads, -2, typed_at + digit - 1);
  };
  Tensors on_digit;
  for (int64_t digit = 0; digit < digits; ++digit)
    on_digit.push_back(select(row_of(patterns, digit), -1, written_at + digit));
  const Tensor scores = reshape(mean(stack(on_digit), {0}), {-1});
  const auto best = static_cast<int64_t>(argmax(scores, 0).item());
  quiz.weight_on_digit = amax(scores).item();
  quiz.layer = best / patterns.size(1);
  quiz.head = best % patterns.size(1);

  quiz.gaze = fmt::format("{:16}{}\n", "", story);
  for (int64_t digit = 0; digit < digits; ++digit) {
    quiz.gaze += fmt::format("  to type the {} ", story[typed_at + digit]);
    const Tensor weights = row_of(select(select(patterns, 0, quiz.layer), 0, quiz.head), digit);
    for (const double weight : slice(weights, 0, 0, typed_at + digit).to_vector())
      quiz.gaze += weight > 0.5 ? '#' : weight > 0.15 ? '+' : '.';
    quiz.gaze += '\n';
  }
}

}  // namespace

Quiz take_quiz(const GPT& model) {
  Quiz quiz;
  const std::vector<std::string> stories = unseen_stories();
  for (const std::string& story : stories) {
    const std::string question = story.substr(0, typed_at), right = story.substr(typed_at, digits);
    const std::string answer =
        generate_text(model, question, {.max_tokens = digits, .temperature = 0});
    quiz.accuracy += answer == right ? 1 : 0;
    if (!quiz.question.empty()) continue;
    quiz.question = question;
    quiz.right_answer = right;
    quiz.answer = answer;
  }
  quiz.accuracy /= static_cast<double>(stories.size());
  find_gaze(model, stories[0], quiz);
  return quiz;
}

}  // namespace clearhead::cli
