// From tokens to vectors, and back. Our own model looks one up, and multiplies by the same table;
// the rest is what other families add.
#include <cmath>

#include "autograd/record.hpp"
#include "nn/gpt.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {

// A token's position is either added to its vector here, or turns its q and k in every layer.
Tensor GPT::embed(const Tensor& ids, const Pass& pass) const {
  Tensor x = embedding_.forward(ids);
  if (config_.padding_token >= 0)
    x = where(unsqueeze(ids, -1) == config_.padding_token, detach(x), x);
  if (config_.scaled_embeddings) x = x * std::sqrt(static_cast<double>(config_.width));
  if (!config_.learned_positions) return x;
  const int64_t length = pass.first_position() + ids.size(1);
  require(length <= config_.longest_text(),
          "GPT: it has learned {} positions, so it cannot read {} tokens", config_.longest_text(),
          length);
  return x + embedding(position_table_,
                       arange(ids.size(1), DType::i64, device()) + pass.first_position());
}

Tensor GPT::unembed(const Tensor& x) const {
  Tensor logits = linear(x, output_table_);
  if (config_.output_scale != 1) logits = logits * config_.output_scale;
  const double cap = config_.output_softcap;
  return cap > 0 ? cap * tanh(logits / cap) : logits;
}

}  // namespace clearhead
