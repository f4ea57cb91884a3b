#pragma once

#include <cstdint>
#include <string>
#include "../tensor/random.hpp"
#include "../tensor/tensor.hpp"

namespace clearhead {

// The built-in text, a story to a line:
//
//   Ben found the blue map. Ada took the old pen. The map is blue.
//
// The last word can only be predicted by looking back, so attention has a job that one can see.
std::string generate_stories(std::int64_t count = 4000, std::uint64_t seed = 0);

// Another built-in text, whose second number can only be copied from the first:
//
//   Ada wrote 48213. Ben typed 48213.
std::string generate_copying_stories(std::int64_t count = 20000, std::uint64_t seed = 0);

// A batch [count, length] of bytes, from random places in the text.
Tensor random_sequences(std::string_view text, int64_t count, int64_t length, RandomKey key);

}  // namespace clearhead
