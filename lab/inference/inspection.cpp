#include "lab/inference/inspection.hpp"

#include "autograd/engine.hpp"
#include "lab/inference/generate.hpp"
#include "lab/support/host_memory.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

// A window goes through the cache in pieces, since each token has a whole vocabulary of logits.
constexpr int64_t piece_length = 256;

Tensor readable_tokens(const GPT& model, const Window& ids) {
  const GPTConfig& config = model.config();
  require(!ids.empty(), "the text needs at least one token");
  require(std::ssize(ids) <= config.longest_text() || !config.learned_positions,
          "the text has {} tokens, and the model reads at most {}; --file reads a text in windows",
          ids.size(), config.longest_text());
  require_known_tokens(model, ids);
  return index_tensor(ids, {std::ssize(ids)}, model.device());
}

void take_in(const Pass& pass, double share, NamedTensors& heads) {
  for (const HeadMeasure& measure : text_measures) {
    Tensor value = pass.metric(measure.name).to(Device::cpu).to(DType::f64);
    // k_norm is for each key head, which a group of query heads may share.
    value = repeat_interleave(value, pass.metric("entropy").size(1) / value.size(1), 1);
    if (!measure.is_largest) value = value * share;
    Tensor& whole = heads[measure.name];
    whole = !whole.defined() ? value : measure.is_largest ? maximum(whole, value) : whole + value;
  }
}

}  // namespace

Inspection inspect_model(const GPT& model, const std::vector<Window>& windows,
                         const std::function<void(double)>& progress) {
  const NoGrad only_looking;
  Inspection found = {.name = "", .windows = std::ssize(windows), .dtype = model.dtype()};
  for (const Window& window : windows) {
    found.tokens += std::ssize(window);
    found.longest_window = std::max(found.longest_window, std::ssize(window));
  }
  const auto share_of = [&](int64_t tokens) {
    return static_cast<double>(tokens) / static_cast<double>(found.tokens);
  };
  int64_t done = 0;
  for (const Window& window : windows) {
    const Tensor tokens = readable_tokens(model, window);
    KVCache cache;
    for (int64_t start = 0; start < tokens.size(0); start += piece_length) {
      const int64_t end = std::min(start + piece_length, tokens.size(0));
      Pass pass{.cache = tokens.size(0) > piece_length ? &cache : nullptr,
                .statistics = true,
                .probes = true,
                .text_length = tokens.size(0)};
      const Tensor logits =
          squeeze(model.forward(unsqueeze(slice(tokens, 0, start, end), 0), pass), 0);
      const Tensor targets = slice(tokens, 0, start + 1, std::min(end + 1, tokens.size(0)));
      if (const int64_t count = targets.size(0); count > 0)
        found.loss +=
            cross_entropy(slice(logits, 0, 0, count), targets).item() * static_cast<double>(count);
      found.top_logit += share_of(end - start) * mean(abs(amax(logits, {1}).to(DType::f32))).item();
      take_in(pass, share_of(end - start), found.heads);
      if (progress) progress(share_of(done += end - start));
    }
  }
  found.loss /= static_cast<double>(found.tokens - found.windows);
  return found;
}

NamedTensors differentiate(const GPT& model, const Window& ids) {
  require(ids.size() > 1, "the text needs at least two tokens to have a gradient");
  require_host_memory(
      4.0 * static_cast<double>(ids.size()) * static_cast<double>(model.config().vocabulary),
      "a text this long");
  const Tensor tokens = readable_tokens(model, ids);
  const Tensor logits = squeeze(model.forward(unsqueeze(tokens, 0)), 0);
  const Tensor loss = cross_entropy(slice(logits, 0, 0, -1), slice(tokens, 0, 1, tokens.size(0)));
  backward(loss);
  const auto brought = [](const Tensor& x) {
    return detach(x).to(Device::cpu).to(arithmetic_dtype(x.dtype()));
  };
  return {{"logits", brought(logits)}, {"loss", brought(loss)}};
}

}  // namespace clearhead
