#include "nn/stories.hpp"

#include <fmt/format.h>

#include <array>

#include "tensor/create.hpp"
#include "tensor/random.hpp"

namespace clearhead {
namespace {

// Short words, so that a story fits in the tiny preset's 64 bytes of context.
constexpr std::array people = {"Ada", "Ben", "Cy", "Dot", "Eli", "Fay", "Gus", "Ivy"};
constexpr std::array deeds = {"found", "took", "lost", "hid", "sold", "made"};
constexpr std::array qualities = {"blue", "old", "red", "new", "big", "wet", "tiny", "gold"};
constexpr std::array things = {"map", "pen", "cup", "hat", "key", "box", "bag", "toy"};

std::string tell_story(RandomKey key) {
  const auto two_different = [&](const auto& words, uint64_t draw) {
    const int64_t count = std::ssize(words);
    const int64_t first = key.below(count, 2 * draw);
    const int64_t second = (first + 1 + key.below(count - 1, 2 * draw + 1)) % count;
    return std::array{words[first], words[second]};
  };
  const auto who = two_different(people, 0), did = two_different(deeds, 1);
  const auto quality = two_different(qualities, 2), thing = two_different(things, 3);
  const int64_t recalled = key.below(2, 8);
  return fmt::format("{} {} the {} {}. {} {} the {} {}. The {} is {}.\n", who[0], did[0],
                     quality[0], thing[0], who[1], did[1], quality[1], thing[1], thing[recalled],
                     quality[recalled]);
}

}  // namespace

std::string generate_stories(int64_t count, uint64_t seed) {
  std::string text;
  for (int64_t story = 0; story < count; ++story) text += tell_story(RandomKey(seed).fork(story));
  return text;
}

std::string generate_copying_stories(int64_t count, uint64_t seed) {
  constexpr std::array names = {"Ada", "Ben", "Dot", "Eli", "Fay", "Gus", "Ivy", "Joe"};
  std::string text;
  for (int64_t story = 0; story < count; ++story) {
    const RandomKey key = RandomKey(seed).fork("copying").fork(story);
    const int64_t writer = key.below(names.size(), 0),
                  typist = (writer + 1 + key.below(names.size() - 1, 1)) % std::ssize(names);
    text += fmt::format("{0} wrote {1:05}. {2} typed {1:05}.\n", names[writer],
                        key.below(100'000, 2), names[typist]);
  }
  return text;
}

Tensor random_sequences(std::string_view text, int64_t count, int64_t length, RandomKey key) {
  require(0 < length && length <= std::ssize(text), "a text of {} bytes has no sequence of {}",
          text.size(), length);
  std::vector<int64_t> ids;
  for (int64_t i = 0; i < count; ++i) {
    for (const unsigned char byte :
         text.substr(key.below(std::ssize(text) - length + 1, i), length))
      ids.push_back(byte);
  }
  return index_tensor(ids, {count, length});
}

}  // namespace clearhead
