// The whole backward pass of QK-Norm attention with no autograd: the plain backwards, chained in
// the reverse of the forward pass's order. Autograd then does the same, and the two are compared.
//
//   ./run example attention_by_hand
#include <clearhead/core.hpp>

namespace ch = clearhead;
namespace by_hand = ch::by_hand;
using ch::Tensor, ch::Tensors;

constexpr int64_t batch = 2, length = 5, heads = 3, head_size = 4, width = heads * head_size;
constexpr double eps = 1e-6;

// Each only moves values about, so each is the other's backward pass.
Tensor split_heads(const Tensor& x) {
  return ch::transpose(ch::reshape(x, {batch, length, heads, head_size}), 1, 2);
}
Tensor join_heads(const Tensor& x) {
  return ch::reshape(ch::transpose(x, 1, 2), {batch, length, width});
}

Tensor random_leaf(const ch::Shape& shape) {
  return (0.5 * ch::randn(shape, ch::DType::f64)).set_requires_grad();
}

int main() {
  const Tensor x = random_leaf({batch, length, width});
  const Tensor wq = random_leaf({width, width}), wk = random_leaf({width, width});
  const Tensor wv = random_leaf({width, width}), wo = random_leaf({width, width});
  const Tensor q_gain = random_leaf({head_size}), k_gain = random_leaf({head_size});
  const ch::Rotation rotation = ch::rope_angles(ch::arange(length), head_size, ch::DType::f64);
  const ch::AttentionOptions options = {.causal = true};

  // Forward.
  const Tensor raw_q = split_heads(ch::linear(x, wq)), raw_k = split_heads(ch::linear(x, wk));
  const Tensor v = split_heads(ch::linear(x, wv));
  const Tensor q = ch::rope(ch::rms_norm(raw_q, q_gain, eps), rotation);
  const Tensor k = ch::rope(ch::rms_norm(raw_k, k_gain, eps), rotation);
  const Tensor attended = join_heads(ch::attention(q, k, v, options));
  const Tensor y = ch::linear(attended, wo);

  // Backward: each step gives the gradients of its op's inputs, in their order.
  const Tensor dy = ch::randn(y.shape(), ch::DType::f64);
  const ch::NoGrad no_graph;
  const Tensors out = by_hand::linear_backward(dy, attended, wo);
  const Tensors dqkv = by_hand::attention_backward(split_heads(out[0]), q, k, v, options);
  const Tensors q_norm =
      by_hand::rms_norm_backward(by_hand::rope_backward(dqkv[0], rotation), raw_q, q_gain, eps);
  const Tensors k_norm =
      by_hand::rms_norm_backward(by_hand::rope_backward(dqkv[1], rotation), raw_k, k_gain, eps);
  const Tensors via_q = by_hand::linear_backward(join_heads(q_norm[0]), x, wq);
  const Tensors via_k = by_hand::linear_backward(join_heads(k_norm[0]), x, wk);
  const Tensors via_v = by_hand::linear_backward(join_heads(dqkv[2]), x, wv);
  const Tensor dx = via_q[0] + via_k[0] + via_v[0];  // x was used three times

  ch::backward(y, {.cotangent = dy});
  const std::tuple<const char*, Tensor, Tensor> pairs[] = {{"x", dx, x.grad()},
                                                           {"wq", via_q[1], wq.grad()},
                                                           {"wk", via_k[1], wk.grad()},
                                                           {"wv", via_v[1], wv.grad()},
                                                           {"wo", out[1], wo.grad()},
                                                           {"q_gain", q_norm[1], q_gain.grad()},
                                                           {"k_gain", k_norm[1], k_gain.grad()}};
  bool agree = true;
  fmt::print("gradient of      norm   furthest from autograd's\n");
  for (const auto& [name, ours, autograds] : pairs) {
    const double furthest = ch::amax(ch::abs(ours - autograds)).item();
    fmt::print("{:<12}{:9.4f}   {:.1e}\n", name, ch::l2_norm(ours).item(), furthest);
    agree &= furthest < 1e-12;
  }
  // QK-Norm is blind to the length of q, so no gradient asks for a longer one.
  fmt::print("\nraw q · its gradient: {:.1e}\n",
             ch::amax(ch::abs(ch::sum(raw_q * q_norm[0], {-1}))).item());
  return agree ? 0 : 1;
}
