// A language model's loss on a stretch of a corpus.
#pragma once

#include "lab/data/corpus.hpp"
#include "nn/gpt.hpp"

namespace clearhead {

struct TextLoss {
  double mean = 0;
  // The mean loss in ranges of positions that grow longer, each under its last position, from 1.
  std::map<int64_t, double> by_position;
};

// The mean loss, in nats, of the `count` tokens that follow token number `first`. They are cut into
// sequences of `context` inputs that do not overlap, of which the last may be shorter, so each
// token is predicted once. `progress` is told the share that is done.
TextLoss text_loss(const GPT& model, const Corpus& corpus, int64_t first, int64_t count,
                   int64_t context, const std::function<void(double)>& progress);

}  // namespace clearhead
