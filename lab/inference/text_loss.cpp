#include "lab/inference/text_loss.hpp"

#include "autograd/record.hpp"
#include "lab/inference/generate.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"
#include "tensor/threads.hpp"

namespace clearhead {
namespace {

// Each token has a whole vocabulary of logits, so only so many go through the model at once.
constexpr int64_t tokens_at_once = 1024;

// The sum over ids [batch, length + 1]. A long sequence goes through the cache in pieces.
double total_loss(const GPT& model, const Tensor& ids) {
  const int64_t length = ids.size(1) - 1;
  KVCache cache;
  double total = 0;
  for (int64_t start = 0; start < length; start += tokens_at_once) {
    const int64_t end = std::min(start + tokens_at_once, length);
    Pass pass{.cache = length > tokens_at_once ? &cache : nullptr, .text_length = length};
    const Tensor logits = model.forward(slice(ids, 1, start, end), pass),
                 targets = slice(ids, 1, start + 1, end + 1);
    total += cross_entropy(logits, targets).item() * static_cast<double>(targets.numel());
  }
  return total;
}

}  // namespace

double text_loss(const GPT& model, const Corpus& corpus, int64_t first, int64_t count,
                 int64_t context, const std::function<void(double)>& progress) {
  const NoGrad only_scoring;
  const FlushSubnormals at_full_speed;
  double total = 0;
  for (int64_t done = 0; done < count;) {
    const int64_t length = std::min(context, count - done);
    const int64_t batch = std::clamp<int64_t>(tokens_at_once / length, 1, (count - done) / length);
    std::vector<int64_t> ids;
    for (int64_t row = 0; row < batch; ++row, done += length) {
      for (const int64_t id : corpus.ids(first + done, length + 1)) ids.push_back(id);
    }
    require_known_tokens(model, ids);
    total += total_loss(model, index_tensor(ids, {batch, length + 1}, model.device()));
    progress(static_cast<double>(done) / static_cast<double>(count));
  }
  return total / static_cast<double>(count);
}

}  // namespace clearhead
