// Cross-entropy:   loss = the mean, over the targets that count, of ln Σⱼ e^(xⱼ) − x_target.
#include "nn/ops/fused.hpp"

namespace clearhead {
namespace {

Tensor composed_losses(const Tensor& logits, const Tensor& targets) {
  const Tensor ignored = targets == ignored_target;
  const Tensor classes = unsqueeze(where(ignored, 0, targets), 1);
  return where(ignored, 0, -squeeze(gather(log_softmax(widened(logits)), 1, classes), 1));
}

Tensor mean_loss(Tensor (*losses)(const Tensor&, const Tensor&), const Tensor& logits,
                 const Tensor& targets) {
  check_cross_entropy(logits, targets);
  const Tensor flat = reshape(targets, {targets.numel()});
  return sum(losses(reshape(logits, as_rows(logits.shape())), flat)) / sum(flat != ignored_target);
}

}  // namespace

Tensor composed::cross_entropy(const Tensor& logits, const Tensor& targets) {
  return mean_loss(composed_losses, logits, targets);
}

// The derivative of ln Σ e^x is the softmax itself, and that of x_target is 1 at the target.
Tensor by_hand::cross_entropy_backward(const Tensor& dloss, const Tensor& logits,
                                       const Tensor& targets) {
  check_cross_entropy(logits, targets);
  const Tensor target = unsqueeze(targets, -1), counts = target != ignored_target;
  const Tensor p = composed::softmax(widened(logits), -1);
  const Tensor one_hot = arange(logits.size(-1), DType::i64, logits.device()) == target;
  return where(counts, (p - one_hot) * dloss / sum(counts), 0);
}

// The kernel keeps no probabilities: it rebuilds p from each row's maximum m and sum l.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets) {
  const auto fused_losses = [](const Tensor& logits, const Tensor& targets) {
    const Tensor losses = empty(targets.shape(), arithmetic_dtype(logits.dtype()), logits.device());
    const Tensor m = empty_like(losses);
    const Tensor l = empty_like(losses);
    backend(logits).cross_entropy(logits, targets, losses, {m, l, {}});
    return record(
        "cross_entropy", losses, {logits, targets}, save(logits, targets, m, l),
        [](const Tensor& dlosses, const Tensor& logits, const Tensor& targets, const Tensor& m,
           const Tensor& l) {
          const Tensor dlogits = raw::recycle(logits);
          backend(logits).cross_entropy_backward(logits, targets, {m, l, {}}, dlosses, dlogits);
          return Tensors{dlogits, {}};
        },
        [](const Tensors& in) { return composed_losses(in[0], in[1]); });
  };
  return mean_loss(fused_losses, logits, targets);
}

}  // namespace clearhead
