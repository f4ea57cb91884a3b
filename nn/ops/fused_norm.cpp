// Hands the norms to their one kernel, in tensor/cpu/norm-inl.hpp or cuda/kernels/norm.cu.
#include "nn/ops/fused.hpp"

namespace clearhead {
namespace {

// The kernel takes one gain, so it is called for each head where each has its own.
struct NormCalls {
  int64_t count() const { return by_head() ? gain.size(0) : 1; }
  bool by_head() const { return gain.defined() && gain.rank() == 2; }

  Array part(const Tensor& whole, int64_t call) const {
    return by_head() && whole.defined() ? Array(whole).narrow(1, call, 1) : Array(whole);
  }

  Array gain_part(const Tensor& whole, int64_t call) const {
    return by_head() ? Array(whole)[call] : Array(whole);
  }

  NormInputs inputs(int64_t call) const {
    const auto angles = [&](const Tensor& table) {
      return table.defined() ? part(angles_for(kind.name, x, table), call) : Array();
    };
    return {part(x, call), gain_part(gain, call), angles(cos), angles(sin), kind.eps, kind.centred};
  }

  NormKind kind;
  Tensor x, gain, cos, sin;
};

}  // namespace

Tensor fused_norm(NormKind kind, const Tensor& x, const Tensor& gain, const Rotation& rotation,
                  DType result, Twin twin) {
  require_rows(kind.name, x);
  const bool by_head = kind.allows_gain_by_head && gain.defined() && gain.rank() == 2;
  require_one_per_channel(kind.name, "gain", x, by_head ? select(detach(gain), 0, 0) : gain);
  require(kind.eps >= 0, "{}: eps cannot be {}", kind.name, kind.eps);
  const Tensor y = empty(x.shape(), result, x.device());
  const NormCalls calls = {kind, x, gain, rotation.cos, rotation.sin};
  for (int64_t i = 0; i < calls.count(); ++i) backend(x).norm(calls.inputs(i), calls.part(y, i));
  return record(
      kind.name, y, {x, gain, rotation.cos, rotation.sin},
      save(x, gain, rotation.cos, rotation.sin),
      [kind](const Tensor& dy, const Tensor& x, const Tensor& gain, const Tensor& cos,
             const Tensor& sin) {
        const Tensor dx = raw::empty_in_order(x, x.strides());
        const Tensor dgain = gain.defined() ? empty_like(gain) : Tensor();
        const NormCalls calls = {kind, x, gain, cos, sin};
        for (int64_t i = 0; i < calls.count(); ++i) {
          backend(x).norm_backward(calls.inputs(i), calls.part(dy, i), calls.part(dx, i),
                                   calls.gain_part(dgain, i));
        }
        return Tensors{dx, dgain, {}, {}};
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
