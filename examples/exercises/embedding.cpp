// Lesson 10: write the backward pass of an embedding
//
// table is [vocabulary, width], and ids is [tokens]. Row t of y is row ids[t] of the table. An id
// may occur many times, or never. Return {dtable}.
//
// Useful: ch::select(a, 0, row), which is a view that += writes through, and ids.to_vector().
#include "examples/course/exercise.hpp"

Tensor forward(const Tensor& table, const Tensor& ids) {
  Tensors rows;
  for (const double id : ids.to_vector()) rows.push_back(ch::select(table, 0, std::llround(id)));
  return ch::stack(rows);
}

Tensors backward(const Tensor& dy, const Tensor& table, const Tensor& ids) {
#ifdef SOLUTION
  // A row that was read many times gets the sum of their gradients.
  const Tensor dtable = ch::zeros_like(table);
  int64_t token = 0;
  for (const double id : ids.to_vector()) {
    ch::select(dtable, 0, std::llround(id)) += ch::select(dy, 0, token++);
  }
  return {dtable};
#else
  return {todo()};
#endif
}

// ---- checks: a learner's copy ends above this line ----
// Refused: embedding
#include "examples/course/checks.hpp"

Tensor reference(const Tensor& table, const Tensor& ids) { return ch::embedding(table, ids); }

// There are more tokens than rows, so some id always repeats.
Inputs inputs(Draw& draw) {
  const int64_t vocabulary = draw.size(), width = draw.size();
  return {{"table", draw.normal({vocabulary, width})},
          {"ids", draw.ids(vocabulary, {vocabulary + 1})}};
}
