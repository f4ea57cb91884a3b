// The op table holds each plain backward to its kernel and to finite differences. These are the
// rest.
#include "tests/lab/command.hpp"

TEST_CASE("the plain backwards run no fused op and no backward pass") {
  for (const OpCase& op : op_table()) {
    if (!op.by_hand) continue;
    const Tensor dy = ones_like(op.op(op.inputs));
    const NoGrad no_graph;
    const Profile profile;
    op.by_hand(dy, op.inputs);
    REQUIRE_FALSE(profile.costs().empty());
    for (const auto& cost : profile.costs()) {
      for (const char* fused : {"backward", "_norm", "rope", "softmax", "attention", "swiglu",
                                "embedding", "linear", "cross_entropy"})
        CHECK_MESSAGE(!contains(cost.first, fused), op.name, " ran ", cost.first);
    }
  }
}

TEST_CASE("the plain backwards give gradients that can be worked on paper") {
  // x̂ = (3, 4) / r with r² = 12.5, and g = (1, 0) has the component 0.12 · (3, 4) along it.
  const Tensors norm = by_hand::rms_norm_backward(f64({1, 0}), f64({3, 4}), f64({1, 1}), 0);
  CHECK_CLOSE(norm[0], f64({0.64, -0.48}) / std::sqrt(12.5), 1e-14);
  CHECK_CLOSE(norm[1], f64({3, 0}) / std::sqrt(12.5), 1e-14);
  CHECK_CLOSE(by_hand::softmax_backward(f64({1, 0}), f64({0.25, 0.75}), 0), f64({0.1875, -0.1875}),
              1e-14);
  CHECK_REFUSED(by_hand::rms_norm_backward(f64({1}), f64({3, 4}), {}),
                "its gradient cannot be [1]");
}

TEST_CASE("the plain backwards take bf16, and compute in f32") {
  for (const OpCase& op : op_table()) {
    if (!op.by_hand || contains(op.name, "special")) continue;
    INFO(op.name);
    Tensors narrow, wide;
    for (const Tensor& x : op.inputs) {
      narrow.push_back(is_floating(x.dtype()) ? x.to(DType::bf16) : x);
      wide.push_back(narrow.back().to(x.dtype()));
    }
    const Tensor dy = noise(op.op(wide).shape(), 1, DType::bf16);
    CHECK_CLOSE(op.by_hand(dy, narrow)[0], op.by_hand(dy.to(DType::f64), wide)[0], 4e-2);
  }
}

TEST_CASE("the example's backward pass of QK-Norm attention is autograd's") {
  const ScratchFolder folder;
  const Outcome outcome = run_in(folder, "", CLEARHEAD_EXAMPLES "/attention_by_hand");
  CHECK_MESSAGE(outcome.status == 0, outcome.out);
  CHECK(contains(outcome.out, "q_gain"));
}
