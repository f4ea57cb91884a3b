// How an op joins the graph. Every op in the library is defined this way, and yours can be too:
//
//   Tensor cube(const Tensor& x) {
//     const Tensor y = pow(detach(x), 3);
//     return record("cube", y, {x}, save(x),
//                   [](const Tensor& dy, const Tensor& x) { return dy * 3 * x * x; });
//   }
//
// The closure gets the gradient of the result, then the saved tensors and, if it asks for it, a
// Needs. It *returns* the inputs' gradients: one Tensor, or Tensors with an undefined entry for
// any that it skips. The engine adds them up, undoes broadcasting and converts dtypes.
// Capture no tensors: only those passed to save() are watched for overwriting, and freed in time.
#pragma once

#include <array>
#include <functional>

#include "../tensor/tensor.hpp"

namespace clearhead {

struct Needs {
  // Whether this input's gradient is wanted.
  bool operator[](size_t input) const { return wanted[input]; }
  size_t size() const { return wanted.size(); }

  std::vector<bool> wanted;
  // Where one is defined, it is the input's contiguous grad(). A closure may add to it, and return
  // no gradient for that input, which spares a temporary as large as a weight.
  Tensors running_totals = {};
};

using Backward = std::function<Tensors(const Tensors& dys, const Tensors& saved, const Needs&)>;

// The same op, composed from differentiable ones. A closure that calls a kernel cannot itself be
// differentiated, so when a gradient's gradient is wanted, the engine goes through the twin.
using Twin = std::function<Tensor(const Tensors& inputs)>;

// Recording is on unless a scope says otherwise. Each thread has its own setting.
bool grad_enabled();

class GradMode {
 public:
  explicit GradMode(bool enabled);
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;
  ~GradMode();

 private:
  bool previous_;
};

struct NoGrad : GradMode {
  NoGrad() : GradMode(false) {}
};

// The same values, in the same storage, with no history.
inline Tensor detach(const Tensor& x) { return x.alias(); }

// The general form, for any number of results. A twin stands for the first alone.
Tensors record_many(std::string_view name, const Tensors& results, const Tensors& inputs,
                    const Tensors& saved, Backward backward, Twin twin = {});

template <class... Saved>
std::array<Tensor, sizeof...(Saved)> save(const Saved&... tensors) {
  return {tensors...};
}

// Spreads the saved tensors over the closure's parameters.
template <class Closure, size_t... I>
Backward spread_saved(Closure closure, std::index_sequence<I...> /*unused*/) {
  return [closure](const Tensors& dys, [[maybe_unused]] const Tensors& saved,
                   [[maybe_unused]] const Needs& needs) {
    if constexpr (std::is_invocable_v<Closure, Tensor, decltype(saved[I])..., Needs>) {
      return Tensors{closure(dys[0], saved[I]..., needs)};
    } else {
      return Tensors{closure(dys[0], saved[I]...)};
    }
  };
}

template <size_t Count, class Closure>
Tensor record(std::string_view name, const Tensor& result, const Tensors& inputs,
              const std::array<Tensor, Count>& saved, Closure closure, Twin twin = {}) {
  return record_many(name, {result}, inputs, {saved.begin(), saved.end()},
                     spread_saved(std::move(closure), std::make_index_sequence<Count>()),
                     std::move(twin))[0];
}

}  // namespace clearhead
