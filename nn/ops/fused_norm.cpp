// Hands the norms to their one kernel, in tensor/cpu/norm-inl.hpp or cuda/kernels/norm.cu.
#include "nn/ops/fused.hpp"

namespace clearhead {
namespace {

// A sum of bf16 is not rounded to bf16 again.
Tensor sum_of_rows(const Tensor& x) {
  const Tensor sum = raw::reduce(Reduction::sum, raw::reshape(x, as_rows(x.shape())), {true, false},
                                 arithmetic_dtype(x.dtype()));
  return raw::reshape(sum, {x.size(-1)});
}

}  // namespace

Tensor fused_norm(NormKind kind, const Tensor& x, const Tensor& gain, const Rotation& rotation,
                  DType result, Twin twin, const Tensor& bias) {
  require_rows(kind.name, x);
  const bool by_head = kind.allows_gain_by_head && gain.defined() && gain.rank() == 2;
  require_one_per_channel(kind.name, "gain", x, by_head ? select(detach(gain), 0, 0) : gain);
  require_one_per_channel(kind.name, "bias", x, bias);
  require(kind.eps >= 0, "{}: eps cannot be {}", kind.name, kind.eps);
  const auto inputs = [kind](const Tensor& x, const Tensor& gain, const Tensor& cos,
                             const Tensor& sin) -> NormInputs {
    if (!cos.defined()) return {x, gain, {}, {}, kind.eps, kind.centred};
    return {x,        gain,        angles_for(kind.name, x, cos), angles_for(kind.name, x, sin),
            kind.eps, kind.centred};
  };
  const Tensor y = raw::empty_in_order(x, result);
  NormInputs with_bias = inputs(x, gain, rotation.cos, rotation.sin);
  with_bias.bias = bias;
  backend(x).norm(with_bias, y);
  return record(
      kind.name, y, {x, gain, rotation.cos, rotation.sin, bias},
      save(x, gain, rotation.cos, rotation.sin),
      [inputs](const Tensor& dy, const Tensor& x, const Tensor& gain, const Tensor& cos,
               const Tensor& sin, const Needs& needs) {
        const Tensor dx = raw::empty_in_order(x);
        const Tensor dgain = gain.defined() ? empty_like(gain) : Tensor();
        backend(x).norm_backward(inputs(x, gain, cos, sin), dy, dx, dgain);
        return Tensors{dx, dgain, {}, {}, needs[4] ? sum_of_rows(dy) : Tensor()};
      },
      std::move(twin));
}

Tensor composed::head_norm(const Tensor& x, const Tensor& gain, const HeadNorm& form,
                           const Rotation& rotation) {
  Tensor y = form.centred ? composed::layer_norm(widened(x), {}, {}, form.eps)
                          : composed::rms_norm(widened(x), {}, form.eps);
  if (gain.defined()) y = y * unsqueeze(gain, -2);
  return (rotation.defined() ? composed::rope(y, rotation) : y).to(x.dtype());
}

Tensor head_norm(const Tensor& x, const Tensor& gain, const HeadNorm& form,
                 const Rotation& rotation) {
  require(x.rank() == 4, "head_norm: needs [batch, heads, length, size], not {}", x.shape());
  require(!gain.defined() || gain.rank() != 2 || gain.size(0) == x.size(1),
          "head_norm: an input {} cannot have the gains {}", x.shape(),
          gain.defined() ? gain.shape() : Shape());
  return fused_norm({"head_norm", form.eps, form.centred, true}, x, gain, rotation, x.dtype(),
                    [form](const Tensors& in) {
                      return composed::head_norm(in[0], in[1], form, {in[2], in[3]});
                    });
}

}  // namespace clearhead
