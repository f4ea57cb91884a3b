#include "tests/support.hpp"

TEST_CASE("every row of the op table passes every check") {
  for (const OpCase& op : op_table()) {
    for (const CheckResult& result : check_op(op, Device::cpu)) {
      CHECK_MESSAGE(result.failure.empty(), op.name, ": ", result.check, ": ", result.failure);
    }
  }
}

TEST_CASE("the table's checks catch planted faults") {
  const auto failed_checks = [](const OpCase& op) {
    std::string names;
    for (const CheckResult& result : check_op(op, Device::cpu))
      names += result.failure.empty() ? "" : result.check + "; ";
    return names;
  };
  const Tensors x = {leaf(noise({3, 5}, 1))};
  const auto doubled = [](const Tensors& in) { return in[0] * 2; };
  const auto wrong_slope = [](const Tensors& in) {
    return record("planted", detach(in[0]) * 2, in, save(),
                  [](const Tensor& dy) { return dy * 2.001; });
  };
  const auto ignores_strides = [](const Tensors& in) {
    return in[0].as_strided({3, 5}, {5, 1}, 0);
  };
  const auto loses_bits = [](const Tensors& in) { return (in[0] + 1e4) - 1e4; };
  CHECK(failed_checks({"", x, wrong_slope}) == "gradient; strided gradient; ");
  CHECK(failed_checks({"", x, doubled, wrong_slope}) == "twin's gradient; twin; ");
  const auto wrong_by_hand = [](const Tensor& dy, const Tensors&) { return Tensors{dy * 2.001}; };
  CHECK(failed_checks({"", x, doubled, doubled, wrong_by_hand}) ==
        (by_hand::is_included ? "plain backward; plain backward against the kernel; " : ""));
  CHECK(failed_checks({"", {detach(x[0])}, ignores_strides}) ==
        "strided f64; strided f32; strided bf16; ");
  CHECK(contains(failed_checks({"", {detach(x[0])}, loses_bits}), "f32; strided f32; bf16"));
}
