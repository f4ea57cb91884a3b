#include "tensor/random.hpp"

#include <mutex>

namespace clearhead {
namespace {

// What the threads that have no seed of their own take theirs from.
struct LatestSeed {
  std::mutex mutex;
  uint64_t seed = 0, threads_served = 0;
  uint64_t times_set = 0;
} latest;

thread_local KeySequence own_sequence;
thread_local bool has_own_seed = false;
thread_local uint64_t served_at = 0;  // latest.times_set, when this thread took a seed from it

}  // namespace

KeySequence& key_sequence() {
  if (has_own_seed) return own_sequence;
  const std::lock_guard lock(latest.mutex);
  if (latest.times_set == 0) {  // the first thread of all has the seed 0
    has_own_seed = true;
    ++latest.times_set;
  } else if (served_at != latest.times_set) {
    served_at = latest.times_set;
    own_sequence = {RandomKey(latest.seed).fork("thread").bits(latest.threads_served++), 0};
  }
  return own_sequence;
}

RandomKey next_key() {
  KeySequence& sequence = key_sequence();
  return RandomKey(sequence.seed).fork(sequence.drawn++);
}

void manual_seed(uint64_t seed) {
  own_sequence = {seed, 0};
  has_own_seed = true;
  const std::lock_guard lock(latest.mutex);
  latest.seed = seed;
  latest.threads_served = 0;
  ++latest.times_set;
}

}  // namespace clearhead
