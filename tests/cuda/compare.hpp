// Running the same kernels on both devices, and comparing what they write.
#pragma once

#include <doctest/doctest.h>

#include "cuda/cuda.hpp"
#include "tensor/create.hpp"
#include "tensor/raw.hpp"

namespace clearhead::test {

constexpr DType floating_dtypes[] = {DType::f64, DType::f32, DType::bf16};

// One run on one device. Two trials that ask for the same inputs get the same values.
class Trial {
 public:
  explicit Trial(Device where) : device(where), kernels(backend(where)) {}

  Tensor normal(const Shape& shape, DType dtype, double scale = 1);
  Tensor indices(const Shape& shape, int64_t count);
  Tensor given(const std::vector<double>& values, const Shape& shape, DType dtype) const;

  // A tensor to be compared. Each row is followed by elements that must stay as they are.
  Tensor output(const Shape& shape, DType dtype);
  // The same for a tensor that must be contiguous, or must start with values of its own.
  Tensor watch(const Tensor& x);

  // Every output's values. Checks what follows their rows.
  std::vector<std::vector<double>> results() const;
  const Tensors& outputs() const { return outputs_; }

  const Device device;
  Backend& kernels;

 private:
  uint64_t draws_ = 0;
  Tensors outputs_, margins_;
};

using Experiment = std::function<void(Trial&)>;

// The largest |actual − expected| / (|expected| + typical), where typical is the root mean square
// of the expected values that a mask has not made 0. Infinite if they differ in where they are
// infinite or NaN.
double relative_error(const std::vector<double>& actual, const std::vector<double>& expected);

// Checks that cuda gives the CPU's results, to within rounding in each output's dtype.
void compare_with_cpu(const Experiment& experiment);

std::vector<std::vector<double>> results_on_cuda(const Experiment& experiment);

// TF32 and the flash kernels need them.
inline bool has_ampere_tensor_cores() {
  return cuda_backend().description().find("sm_75") == std::string::npos;
}

struct AttentionCase {
  int64_t batch = 2, heads = 2, kv_heads = 2, queries = 5, keys = 7, key_size = 8, value_size = 8;
  bool causal = false;
  int64_t causal_offset = 0;
  double softcap = 0;
  std::optional<DType> mask{};
  int64_t window = 0;
};

// Both passes, over q, k and v laid out as a model has them: [batch, length, heads, size].
Experiment attention_experiment(const AttentionCase& sizes, DType stored);

// Changes one of cuda/cuda.hpp's choices until the end of a scope.
template <class Value>
class Choice {
 public:
  Choice(Value (*get)(), void (*set)(Value), std::type_identity_t<Value> value)
      : set_(set), before_(get()) {
    set(value);
  }
  Choice(const Choice&) = delete;
  Choice& operator=(const Choice&) = delete;
  ~Choice() { set_(before_); }

 private:
  void (*set_)(Value);
  Value before_;
};

inline Choice<gpu::AttentionForm> with_form(gpu::AttentionForm form) {
  return {gpu::attention_form, gpu::set_attention_form, form};
}

}  // namespace clearhead::test
