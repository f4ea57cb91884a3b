// Random graphs over random shapes and strides, against finite differences.
#include "tests/support.hpp"

namespace {

// The same seed makes the same choices, so a graph can be built again for each nudge of its inputs.
class RandomGraph {
 public:
  explicit RandomGraph(uint64_t seed) : key_(seed) {}

  // Transposed, stepped and offset, as a view of something larger.
  Tensor input() {
    Shape stored;
    for (int64_t axes = below(4); axes > 0; --axes) stored.push_back(1 + 2 * (1 + below(3)));
    Tensor x = randn(stored, DType::f64, key_.fork(draws_++));
    for (int axis = 0; axis < x.rank(); ++axis)
      x = slice(x, axis, 1, 1 + x.size(axis) / 2 + below(2), 1 + below(2));
    return (x.rank() > 1 ? transpose(x, axis_of(x), axis_of(x)) : x).set_requires_grad();
  }

  // Any value may be used again, so nodes are shared.
  Tensor build(Tensors values) {
    for (int op = 0; op < 8; ++op) {
      const Tensor a = values[below(std::ssize(values))], b = values[below(std::ssize(values))];
      values.push_back(below(2) == 0 ? of_one(a.rank() == 0 ? unsqueeze(a, 0) : a) : of_two(a, b));
    }
    for (Tensor& value : values) value = reshape(value, {value.numel()});
    return cat(values);
  }

 private:
  int64_t below(int64_t count) { return key_.below(count, draws_++); }
  int64_t axis_of(const Tensor& x) { return below(x.rank()); }

  // Smooth ops only: finite differences mean nothing at a kink.
  Tensor of_one(const Tensor& x) {
    const int64_t axis = axis_of(x), size = x.size(axis);
    switch (below(14)) {
      case 0: return tanh(x);
      case 1: return gelu(x);
      case 2: return log(1 + x * x);
      case 3: return sum(x, {axis}, below(2) == 0);
      case 4: return logsumexp(x, {axis}, keep_dims);
      case 5: return softmax(x, axis);
      case 6: return rms_norm(x, {}, 0.1);
      case 7: return transpose(x, axis, -1);
      case 8: return slice(x, axis, below(size), size, 2);
      case 9: return reshape(x, {-1, size});
      case 10: return cat({x, sin(x)}, axis);
      case 11: return swiglu(cat({x, x}, -1));
      case 12: return recompute([](const Tensors& in) { return silu(in[0]) * in[0]; }, {x});
      default: return gather(x, axis, randint(size, x.shape(), key_.fork(draws_++)));
    }
  }

  Tensor of_two(const Tensor& a, const Tensor& b) {
    const Tensor rows = reshape(a, {-1, a.rank() == 0 ? 1 : a.size(-1)});
    const Tensor other =
        broadcasts_to(b.shape(), a.shape()) || broadcasts_to(a.shape(), b.shape()) ? b : mean(b);
    switch (below(6)) {
      case 0: return a - other;
      case 1: return a * tanh(other);
      case 2: return a / (2 + sin(other));
      case 3: return matmul(transpose(tanh(rows), 0, 1), rows);
      case 4: return linear(sin(rows), rows);
      default: {
        const Tensor heads = reshape(rows, {1, 1, rows.size(0), -1});
        return attention(heads, sin(heads), heads * mean(b), {.causal = true});
      }
    }
  }

  RandomKey key_;
  uint64_t draws_ = 0;
};

}  // namespace

TEST_CASE("random graphs agree with finite differences, to first and second order") {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    RandomGraph maker(seed + 1000);
    const Tensors inputs = {maker.input(), maker.input(), maker.input()};
    const auto f = [seed](const Tensors& in) { return RandomGraph(seed).build(in); };
    const GradcheckResult result =
        (seed % 5 == 0 ? gradgradcheck : gradcheck)(f, inputs, {.most_elements = 6});
    CHECK_MESSAGE(result.passed, "seed ", seed, ": ", result.message);

    // backward() adds to the leaves by a path of its own.
    const Tensors returned = grad(sum(f(inputs)), inputs);
    for (int pass = 0; pass < 2; ++pass) backward(sum(f(inputs)));
    for (size_t i = 0; i < inputs.size(); ++i)
      CHECK_CLOSE(inputs[i].grad() + 1, 2 * returned[i] + 1, 1e-10);
  }
}
