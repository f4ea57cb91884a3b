#include "lab/inference/text_loss.hpp"

#include <bit>
#include "autograd/record.hpp"
#include "lab/inference/generate.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"
#include "tensor/threads.hpp"

namespace clearhead {
namespace {

// Each token has a whole vocabulary of logits, so only so many go through the model at once.
constexpr int64_t tokens_at_once = 1024;

struct Total {
  double loss = 0, tokens = 0;
};

// The last position of the range that holds this one: 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on.
int64_t end_of_range(int64_t position) {
  const auto power = static_cast<int64_t>(std::bit_ceil<uint64_t>(position));
  return position <= power / 4 * 3 ? power / 4 * 3 : power;
}

// For ids [batch, length + 1]. A long sequence goes through the cache in pieces.
void add_losses(const GPT& model, const Tensor& ids, std::map<int64_t, Total>& totals) {
  const int64_t length = ids.size(1) - 1;
  KVCache cache;
  for (int64_t start = 0; start < length; start += tokens_at_once) {
    const int64_t end = std::min(start + tokens_at_once, length);
    Pass pass{.cache = length > tokens_at_once ? &cache : nullptr, .text_length = length};
    const Tensor logits = model.forward(slice(ids, 1, start, end), pass);
    for (int64_t from = start, to = 0; from < end; from = to) {
      to = std::min(end_of_range(from + 1), end);
      const Tensor targets = slice(ids, 1, from + 1, to + 1);
      const auto tokens = static_cast<double>(targets.numel());
      Total& total = totals[end_of_range(to)];
      total.loss +=
          cross_entropy(slice(logits, 1, from - start, to - start), targets).item() * tokens;
      total.tokens += tokens;
    }
  }
}

}  // namespace

TextLoss text_loss(const GPT& model, const Corpus& corpus, int64_t first, int64_t count,
                   int64_t context, const std::function<void(double)>& progress) {
  const NoGrad only_scoring;
  const FlushSubnormals at_full_speed;
  std::map<int64_t, Total> totals;
  for (int64_t done = 0; done < count;) {
    const int64_t length = std::min(context, count - done);
    const int64_t batch = std::clamp<int64_t>(tokens_at_once / length, 1, (count - done) / length);
    std::vector<int64_t> ids;
    for (int64_t row = 0; row < batch; ++row, done += length) {
      for (const int64_t id : corpus.ids(first + done, length + 1)) ids.push_back(id);
    }
    require_known_tokens(model, ids);
    add_losses(model, index_tensor(ids, {batch, length + 1}, model.device()), totals);
    progress(static_cast<double>(done) / static_cast<double>(count));
  }
  TextLoss result;
  for (const auto& [last, total] : totals) {
    result.mean += total.loss / static_cast<double>(count);
    result.by_position[std::min({last, context, count})] = total.loss / total.tokens;
  }
  return result;
}

}  // namespace clearhead
