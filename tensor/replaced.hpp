#pragma once

#include <type_traits>
#include <utility>

namespace clearhead {

// Gives a variable another value until the end of a scope.
template <class T>
class Replaced {
 public:
  Replaced(T& variable, std::type_identity_t<T> value)
      : variable_(variable), before_(std::exchange(variable, value)) {}
  Replaced(const Replaced&) = delete;
  Replaced& operator=(const Replaced&) = delete;
  ~Replaced() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

}  // namespace clearhead
