// Lesson 5b: find two bugs in the gradient of cross-entropy
//
// logits is [rows, classes], and targets holds each row's right class. The loss is one number, and
// so is dy. The targets are whole numbers, and have no gradient.
#include "examples/course/exercise.hpp"

Tensor one_hot(const Tensor& targets, int64_t classes) {
  return (ch::unsqueeze(targets, 1) == ch::arange(classes)).to(ch::DType::f64);
}

Tensor forward(const Tensor& logits, const Tensor& targets) {
  return -ch::mean(ch::sum(ch::log_softmax(logits) * one_hot(targets, logits.size(1)), {1}));
}

Tensors backward(const Tensor& dy, const Tensor& logits, const Tensor& targets) {
#ifdef SOLUTION
  // Raising the right class's logit lowers the loss, and the loss is a mean over the rows.
  return {dy * (ch::softmax(logits) - one_hot(targets, logits.size(1))) / logits.size(0)};
#else
  return {dy * (one_hot(targets, logits.size(1)) - ch::softmax(logits))};
#endif
}

// ---- checks: a learner's copy ends above this line ----
// Refused: cross_entropy
#include "examples/course/checks.hpp"

Tensor reference(const Tensor& logits, const Tensor& targets) {
  return ch::cross_entropy(logits, targets);
}

Inputs inputs(Draw& draw) {
  const int64_t rows = draw.size(), classes = draw.size();
  return {{"logits", draw.normal({rows, classes})}, {"targets", draw.ids(classes, {rows})}};
}
