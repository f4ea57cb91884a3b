#include "examples/course/array.hpp"

#include <algorithm>

namespace course {

int64_t Array::place_of(const Index& index) const {
  int64_t place = offset;
  for (size_t axis = 0; axis < index.size(); ++axis) place += index[axis] * strides[axis];
  return place;
}

Numbers Array::numbers() const {
  if (offset == 0 && std::ssize(*storage) == count_of(shape) &&
      strides == array_of(shape, {}).strides)
    return *storage;
  return *tabulate(shape, [this](const Index& index) { return (*this)[index]; }).storage;
}

// In doubles, because a wrong answer may have sizes and strides whose products overflow.
bool Array::fits_its_storage() const {
  double count = 1, first = static_cast<double>(offset), last = first;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] < 0) return false;
    const auto size = static_cast<double>(shape[axis]);
    const double reach = (size - 1) * static_cast<double>(strides[axis]);
    (reach < 0 ? first : last) += reach;
    count *= std::max(size, 1.0);
  }
  return count <= 1 << 23 &&
         (count_of(shape) == 0 || (first >= 0 && last < static_cast<double>(storage->size())));
}

int64_t count_of(const Index& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

Array array_of(const Index& shape, Numbers numbers) {
  Index strides;
  for (auto size = shape.begin(); size != shape.end(); ++size)
    strides.push_back(count_of({size + 1, shape.end()}));
  return {std::make_shared<Numbers>(std::move(numbers)), shape, strides};
}

void for_each_index(const Index& shape, const std::function<void(const Index&)>& visit) {
  Index index(shape.size());
  for (int64_t left = count_of(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
}

Array tabulate(const Index& shape, const std::function<double(const Index&)>& f) {
  Numbers numbers;
  for_each_index(shape, [&](const Index& index) { numbers.push_back(f(index)); });
  return array_of(shape, std::move(numbers));
}

std::string to_string(const Index& index) {
  std::string text;
  for (const int64_t number : index) text += (text.empty() ? "" : ", ") + std::to_string(number);
  return "[" + text + "]";
}

}  // namespace course
