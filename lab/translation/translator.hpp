// The encoder-decoder of Henry et al. (arXiv 2010.04245), for which QK-Norm was invented.
//
// A batch of sentences is ids [batch, length]. Each sentence finishes with the end token, which is
// the last of the vocabulary, and is then filled up with `padding`.
#pragma once

#include <cmath>

#include "autograd/record.hpp"
#include "nn/ops.hpp"
#include "nn/stack.hpp"
#include "tensor/create.hpp"

namespace clearhead {

class Translator : public Module {
 public:
  static constexpr int64_t padding = -100;  // the target that cross_entropy leaves out

  // Each stack has a block for each of `blocks`. The QK-Norm l2 starts its scale at log₂(L² − L),
  // where L is `long_sentence`.
  Translator(int64_t vocabulary, const std::vector<BlockOptions>& blocks, int64_t long_sentence,
             uint64_t seed)
      : encoder("encoder", henrys(blocks, long_sentence, false), seed),
        decoder("decoder", henrys(blocks, long_sentence, true), seed),
        width_(blocks[0].attention.width),
        dropout_(blocks[0].dropout),
        embedding_(vocabulary, width_, usual_deviation, RandomKey(seed).fork("embedding")),
        encoder_norm_(width_),
        decoder_norm_(width_) {
    add_module("embedding", embedding_);
    add_module("", encoder);
    add_module("encoder_norm", encoder_norm_);
    add_module("", decoder);
    add_module("decoder_norm", decoder_norm_);
    // A GPT's first weights are too small beside inputs whose channels are about 1. These are
    // scaled up to the deviation √(2 / (5 · width)), of Nguyen and Salazar (arXiv 1910.05895).
    const NoGrad only_setting;
    for (const Parameter& each : parameters()) {
      if (each.role == Role::hidden) each.value *= std::sqrt(0.4 / width_) / usual_deviation;
    }
  }

  int64_t end_token() const { return embedding_.table.size(0) - 1; }

  // FixNorm: one table serves the source, the target and the output, and its rows have length 1.
  Tensor unit_table() const { return rms_norm(embedding_.table, {}, 1e-12) / std::sqrt(width_); }

  // Every token of the source sees every other, and none sees the padding.
  Memory encode(const Tensor& table, const Tensor& source, Pass& pass) const {
    const Tensor real = source != padding, mask = reshape(real, {source.size(0), 1, 1, -1});
    const Tensor x = pass.dropout(embed(table, source, 0), dropout_, 0);
    return {encoder_norm_.forward(encoder.forward(x, pass, {.mask = mask, .real_tokens = real})),
            mask};
  }

  // From the target so far to states [batch, length, width], whose products with the table are the
  // logits of the next tokens. The causal mask already hides the padding, since that comes last.
  Tensor decode(const Tensor& table, const Tensor& previous, const Memory& memory,
                Pass& pass) const {
    const Tensor x = pass.dropout(embed(table, previous, pass.first_position()), dropout_, 1);
    return decoder_norm_.forward(
        decoder.forward(x, pass, {.memory = memory, .real_tokens = previous != padding}));
  }

  // The mean over the target's real tokens. It reports the plain cross-entropy as "loss".
  Tensor loss(const Tensor& source, const Tensor& target, double label_smoothing,
              Pass& pass) const {
    // The decoder reads the target one place late, after an end token.
    const Tensor real = target != padding;
    const Tensor start =
        full({target.size(0), 1}, static_cast<double>(end_token()), DType::i64, target.device());
    const Tensor previous = where(real, cat({start, slice(target, 1, 0, -1)}, 1), padding);

    const Tensor table = unit_table();
    const Tensor states = decode(table, previous, encode(table, source, pass), pass);
    const Tensor plain = cross_entropy(linear(states, table), target);
    pass.report("loss", plain);

    // Label smoothing moves ε of the target's probability evenly onto all the tokens. That adds
    // ε · (the target's logit − the mean logit), which needs no second pass over the logits.
    const Tensor lead =
        sum(states * (embedding(table, where(real, target, 0)) - mean(table, {0})), {2});
    return plain + label_smoothing * sum(where(real, lead, 0)) / sum(real);
  }

  Stack encoder, decoder;

 private:
  // LayerNorm, biases and a ReLU. Positions are added to the input, so there is no RoPE.
  static std::vector<BlockOptions> henrys(std::vector<BlockOptions> blocks, int64_t long_sentence,
                                          bool decodes) {
    for (BlockOptions& block : blocks) {
      block.causal = block.cross_attention = decodes;
      block.rope = false;
      block.norm = {.eps = 1e-5, .centred = true, .has_bias = true};
      block.attention.qkv_bias = block.attention.out_bias = block.mlp.has_bias = true;
      block.attention.context = long_sentence;
      block.mlp.activation = Activation::relu;
    }
    return blocks;
  }

  // Channels 2i and 2i + 1 of position p get the sine and the cosine of p / 10000^(2i / width).
  Tensor embed(const Tensor& table, const Tensor& ids, int64_t first_position) const {
    const auto up_to = [&](int64_t count) { return arange(count, table.dtype(), table.device()); };
    const Tensor angles = unsqueeze(up_to(ids.size(1)) + first_position, 1) *
                          pow(10000, -2 * up_to((width_ + 1) / 2) / width_);
    const Tensor waves = reshape(stack({sin(angles), cos(angles)}, 2), {ids.size(1), -1});
    return embedding(table, where(ids == padding, 0, ids)) * std::sqrt(width_) +
           slice(waves, 1, 0, width_);
  }

  int64_t width_;
  double dropout_;
  Embedding embedding_;
  LayerNorm encoder_norm_, decoder_norm_;
};

}  // namespace clearhead
