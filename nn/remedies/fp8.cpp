#include "autograd/record.hpp"
#include "nn/ops.hpp"
#include "nn/remedies/built_in.hpp"

namespace clearhead {
namespace {

void report_losses_of_range(const Tensor& q, const Tensor& k, Fp8 format, const Site& site) {
  const NoGrad only_measuring;
  const double largest = format == Fp8::e4m3 ? 448 : 57344;
  // Half of the smallest subnormal: the tie goes to the even neighbour, which is zero.
  const double flushes_up_to = format == Fp8::e4m3 ? 0x1p-10 : 0x1p-17;
  const Tensor sizes = abs(cat({reshape(q, {-1}), reshape(k, {-1})}));
  site.report("fp8_saturated", sum(sizes > largest), Combine::sum);
  site.report("fp8_flushed", sum(sizes <= flushes_up_to) - sum(sizes == 0), Combine::sum);
}

}  // namespace

Stabiliser fp8_queries_and_keys(Fp8 format) {
  Stabiliser stabiliser;
  stabiliser.keeps_logit_bound = true;  // which is a bound before any rounding
  stabiliser.on_queries_and_keys = [format](Tensor& q, Tensor& k, const Site& site) {
    if (site.pass.statistics) report_losses_of_range(q, k, format, site);
    q = round_to_fp8(q, format);
    k = round_to_fp8(k, format);
  };
  return stabiliser;
}

Plugin built_in::qk_precision() {
  return {.flags = {{.name = "qk-precision",
                     .help = "Round queries and keys to this format just before their product",
                     .choices = {"full", "fp8-e4m3", "fp8-e5m2"}}},
          .has_exact_gradient = false,
          .make_for_stack = [](const Stack& /*model*/, const FlagValues& flags) {
            return fp8_queries_and_keys(flags.at("qk-precision") == 1 ? Fp8::e4m3 : Fp8::e5m2);
          }};
}

}  // namespace clearhead
