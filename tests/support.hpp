// What the test suites share.
#pragma once

#include <doctest/doctest.h>

#include <clearhead/clearhead.hpp>
#include <cmath>
#include <cstdlib>

#include "lab/checks/op_checks.hpp"
#include "tensor/raw.hpp"
#include "tensor/safetensors_reader.hpp"

using namespace clearhead;
using Values = std::vector<double>;

// The sanitizers make everything ten times slower, and learn nothing from running a line again.
#ifdef __SANITIZE_ADDRESS__
constexpr bool under_sanitizers = true;
#else
constexpr bool under_sanitizers = false;
#endif

#define CHECK_CLOSE(actual, expected, tolerance) \
  CHECK_EQ(mismatch(actual, expected, tolerance), std::string())

// The statement must throw an InputError whose message contains the text.
#define CHECK_REFUSED(statement, text)                       \
  do {                                                       \
    const std::string message = refusal([&] { statement; }); \
    CHECK_MESSAGE(contains(message, text), message);         \
  } while (false)

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(nothing was refused)";
}

inline Tensor f64(const Values& values, const Shape& shape) {
  return tensor(values, shape, DType::f64);
}
inline Tensor f64(const Values& values) { return f64(values, {std::ssize(values)}); }
inline Tensor leaf(const Tensor& x) { return clone(detach(x)).set_requires_grad(); }
inline Tensor noise(const Shape& shape, uint64_t seed, DType dtype = DType::f64) {
  return randn(shape, dtype, RandomKey(seed));
}

// The tensors whose names start with "prefix.", without that start.
inline NamedTensors under(const std::string& prefix, const NamedTensors& all) {
  NamedTensors chosen;
  for (const auto& [name, x] : all) {
    if (name.starts_with(prefix + ".")) chosen[name.substr(prefix.size() + 1)] = x;
  }
  REQUIRE_MESSAGE(!chosen.empty(), prefix);
  return chosen;
}

inline NamedTensors fixture(const std::string& file, const std::string& name) {
  return under(name,
               read_safetensors(std::filesystem::path(CLEARHEAD_FIXTURES) / (file + ".safetensors"))
                   .tensors);
}

inline void check_all_close(const NamedTensors& actual, const NamedTensors& expected,
                            double tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (const auto& entry : expected) {
    INFO(entry.first);
    CHECK_CLOSE(actual.at(entry.first), entry.second, tolerance);
  }
}

inline NamedTensors snapshot(const NamedTensors& tensors) {
  NamedTensors copies;
  for (const auto& [name, x] : tensors) copies[name] = clone(x);
  return copies;
}

// Removed with all that it holds. Its name has a space, as users' folders do.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern =
        (std::filesystem::temp_directory_path() / "clearhead test XXXXXX").string();
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    path_ = pattern;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

  std::filesystem::path write(const std::string& name, std::string_view contents) const {
    replace_file(path_ / name, contents);
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

inline std::string contents_of(const std::filesystem::path& path) {
  return read_file(path, 1 << 30);
}
