// The checkers' own arrays. They use only the standard library, so that the first stages of the
// track can be checked before Clearhead has been built.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

namespace course {

using Index = std::vector<int64_t>;  // a shape, its strides, or the position of one element
using Numbers = std::vector<double>;

struct Array {
  int rank() const { return static_cast<int>(shape.size()); }
  int64_t place_of(const Index& index) const;
  double operator[](const Index& index) const { return (*storage)[place_of(index)]; }
  Numbers numbers() const;  // in row-major order
  bool fits_its_storage() const;

  std::shared_ptr<Numbers> storage;
  Index shape, strides;
  int64_t offset = 0;
  bool is_whole = false;  // such as an axis or a shape, whose values a report shows
};
using Arrays = std::map<std::string, Array>;

int64_t count_of(const Index& shape);
Array array_of(const Index& shape, Numbers numbers);
// Visits every position in row-major order.
void for_each_index(const Index& shape, const std::function<void(const Index&)>& visit);
// The array whose element at each position is f(position).
Array tabulate(const Index& shape, const std::function<double(const Index&)>& f);

std::string to_string(const Index& index);  // "[2, 3]"

// The parts one after another, with seven digits for each number.
template <class... Parts>
std::string text_of(const Parts&... parts) {
  std::ostringstream text;
  text.precision(7);
  (text << ... << parts);
  return text.str();
}

}  // namespace course
