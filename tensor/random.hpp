// Counter-based random numbers: the i-th number of a stream is a pure function of its key and i.
// There is no state to save, and threads, devices and batch splits all draw the same values.
#pragma once

#include <string_view>

#include "dtype.hpp"

namespace clearhead {

class RandomKey {
 public:
  CLEARHEAD_PORTABLE explicit RandomKey(uint64_t seed) : state_(scramble(seed)) {}

  // An unrelated stream for each label: a step, a sample, a weight's name.
  CLEARHEAD_PORTABLE RandomKey fork(uint64_t label) const { return RandomKey(bits(label)); }

  RandomKey fork(std::string_view label) const {
    RandomKey key = *this;
    for (const char letter : label) key = key.fork(static_cast<unsigned char>(letter));
    return key;
  }

  // SplitMix64: step through the integers by 2⁶⁴ / φ, and scramble each one.
  CLEARHEAD_PORTABLE uint64_t bits(uint64_t index) const {
    return scramble(state_ + (index + 1) * 0x9E3779B97F4A7C15ULL);
  }

  // In [0, 1), with 24 bits, so that f32 holds it exactly.
  CLEARHEAD_PORTABLE float uniform(uint64_t index) const {
    return static_cast<float>(bits(index) >> 40) * 0x1p-24F;
  }

  // In 0 … count − 1.
  CLEARHEAD_PORTABLE int64_t below(int64_t count, uint64_t index) const {
    return static_cast<int64_t>(bits(index) % static_cast<uint64_t>(count));
  }

 private:
  CLEARHEAD_PORTABLE static uint64_t scramble(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
    return x ^ (x >> 31);
  }

  uint64_t state_;
};

// The stream for one sample at one place in the model, such as a dropout layer, in one step.
CLEARHEAD_PORTABLE RandomKey noise_key(uint64_t seed, uint64_t step, uint64_t site,
                                       uint64_t sample) {
  return RandomKey(seed).fork(step).fork(site).fork(sample);
}

// For callers with no key of their own: each thread has a sequence of keys. One that has not called
// manual_seed gets a seed of its own, made from the latest that any thread gave and from its turn
// in drawing. With none given, the first thread to draw has the seed 0.
struct KeySequence {
  uint64_t seed = 0, drawn = 0;
};
KeySequence& key_sequence();
RandomKey next_key();
void manual_seed(uint64_t seed);

}  // namespace clearhead
