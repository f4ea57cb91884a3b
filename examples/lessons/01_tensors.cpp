// Tensors: storage, strides, views and broadcasting
#include "examples/lessons/lesson.hpp"

// The whole of indexing: element (i, j) lies at offset + i · stride₀ + j · stride₁.
int64_t place_of(const Tensor& x, int64_t i, int64_t j) {
  return x.offset() + i * x.strides()[0] + j * x.strides()[1];
}

void describe(std::string_view name, const Tensor& x, const Tensor& original) {
  show(name, x);
  fmt::print("  shape {}, strides {}, offset {}, {} storage\n", x.shape(), x.strides(), x.offset(),
             &x.storage() == &original.storage() ? "same" : "new");
}

int main() {
  section("One row of memory, many tensors");
  const Tensor x = numbers({10, 11, 12, 13, 14, 15}, {2, 3});
  const Tensor flipped = ch::transpose(x, 0, 1);
  describe("x", x, x);
  describe("transpose", flipped, x);
  describe("columns 1 and 2", ch::slice(x, 1, 1, 3), x);
  fmt::print("x[1][2] is at place {}, and transpose[2][1] at place {}\n", place_of(x, 1, 2),
             place_of(flipped, 2, 1));

  section("When a view is impossible");
  describe("x as 3 by 2", ch::reshape(x, {3, 2}), x);
  describe("transpose as a row", ch::reshape(flipped, {6}), x);

  section("Broadcasting is a stride of 0");
  const Tensor row = numbers({100, 200, 300});
  describe("row, expanded", ch::expand(row, {2, 3}), row);
  show("x + row", x + row);
  try {
    show("x + two", x + numbers({1, 2}));
  } catch (const ch::InputError& error) {
    fmt::print("{}\n", error.what());
  }

  section("Two surprises");
  const Tensor guesses = numbers({1, 2, 3}, {3, 1});
  const Tensor answers = numbers({1, 2, 3});
  show("guess - answer", guesses - answers);
  ch::assign(ch::select(flipped, 0, 0), 0);  // the transpose's first row
  show("x after a write", x);
  return exit_status();
}
