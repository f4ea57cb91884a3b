#include "examples/course/hints.hpp"

#include "examples/course/tensors.hpp"
#include "tests/support.hpp"

namespace {

using course::to_array;

bool match(const Tensor& a, const Tensor& b) { return course::matches(to_array(a), to_array(b)); }
std::string hint_for(const Tensor& a, const Tensor& b) {
  return course::hint(to_array(a), to_array(b));
}
std::string worst(const Tensor& a, const Tensor& b) {
  return course::worst_element(to_array(a), to_array(b));
}

}  // namespace

TEST_CASE("each kind of mistake gets its own hint") {
  const Tensor right = noise({3, 3}, 1), other = noise({3, 3}, 2);
  const Tensor column = noise({3, 1}, 3);
  const std::vector<std::pair<Tensor, std::string>> mistakes = {
      {-right, "wrong sign"},
      {right * 2.5, "every value is 2.5 times"},
      {right / 3, "3 is a size"},
      {right * std::sqrt(3), "root of the size 3"},
      {transpose(right, 0, 1), "the transpose of"},
      {zeros_like(right), "is zero"},
      {log(right), "not finite"},
      {(right / 3).to(DType::f32).to(DType::f64) * 3, "very nearly"},
      {cat({slice(right, 0, 1, 3), slice(right, 0, 0, 1)}), "wrong places"},
      {right + column, "off by one amount"},
      {right * column, "a factor of its own"},
      {right + other - mean(other, {0}), "totals along axis 0"},
      {where(reshape(arange(9), {3, 3}) == 4, other, right), "8 of the 9"},
      {stack({right, other}), "must be summed"},
      {reshape(right, {9}), "keep_dims"}};
  for (const auto& mistake : mistakes) {
    CHECK_FALSE(match(mistake.first, right));
    const std::string hint = hint_for(mistake.first, right);
    CHECK_MESSAGE(contains(hint, mistake.second), mistake.second, " is not in: ", hint);
  }
  CHECK_EQ(hint_for(other, right), "");
  CHECK(contains(hint_for(noise({2, 3}, 1), noise({3, 2}, 1)), "transpose"));
  CHECK(match(right * 3 / 3, right));
  CHECK_FALSE(match({}, right));
}

TEST_CASE("the worst element is named by its place") {
  const Tensor right = f64({1, 2, 3, 4, 5, 6}, {2, 3});
  CHECK_EQ(worst(f64({1, 3, 3, 9, 5, 6}, {2, 3}), right),
           "the worst element, [1, 0], is 9 and should be 4");
  CHECK(contains(worst(f64({99, 2, NAN, 4, 5, 6}, {2, 3}), right), "[0, 2]"));
  CHECK_EQ(worst(f64({1}), right), "its shape is [1], and should be [2, 3]");
}

TEST_CASE("an array that reaches outside its storage is not read") {
  const auto fits = [](const course::Index& shape, const course::Index& strides, int64_t offset) {
    return course::Array{std::make_shared<Values>(6), shape, strides, offset}.fits_its_storage();
  };
  CHECK(fits({2, 3}, {3, 1}, 0));
  CHECK(fits({6}, {-1}, 5));
  CHECK(fits({0, 3}, {3, 1}, 99));
  CHECK_FALSE(fits({2, 3}, {3, 1}, 1));
  CHECK_FALSE(fits({6}, {-1}, 4));
  CHECK_FALSE(fits({-2, -3}, {0, 0}, 0));
  CHECK_FALSE(fits({int64_t{1} << 32, int64_t{1} << 32}, {0, 0}, 0));
}
