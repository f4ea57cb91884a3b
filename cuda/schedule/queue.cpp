#include "cuda/schedule/queue.hpp"

#include <algorithm>

#include "cuda/accounts.hpp"
#include "cuda/memory.hpp"

namespace clearhead::gpu {
namespace {

// Enough to see from the loss to its gradient. Each holds on to its memory while it waits.
constexpr int64_t most_large_waiting = 20;

void hold_blocks(Work& work) {
  std::vector<std::shared_ptr<void>> blocks;
  for (const auto* arrays : {&work.reads, &work.writes}) {
    for (const Array& x : *arrays) {
      if (x.present()) blocks.push_back(block_at(x.data));
    }
  }
  work.blocks = std::move(blocks);
}

}  // namespace

void Queue::push(Work work) {
  hold_blocks(work);
  waiting_.push_back(std::move(work));
  while (std::ranges::count_if(waiting_, [](const Work& each) { return !each.chore; }) >
         most_large_waiting)
    launch_first_large();
  if (first_large() >= most_chores) launch_chores(most_chores);
}

void Queue::launch_all() {
  while (first_large() < waiting_.size()) launch_first_large();
  launch_chores(waiting_.size());
}

size_t Queue::first_large() const {
  return std::ranges::find_if(waiting_, [](const Work& each) { return !each.chore; }) -
         waiting_.begin();
}

// It overtakes the chores before it, unless it conflicts with one.
void Queue::launch_first_large() {
  size_t head = first_large();
  while (head == first_large() && fuse(*this, head)) {
  }
  const auto place = waiting_.begin() + static_cast<int64_t>(first_large());
  const Work work = std::move(*place);
  const size_t chores = place - waiting_.begin();
  const bool must_follow =
      std::any_of(waiting_.begin(), place, [&](const Work& each) { return conflict(each, work); });
  waiting_.erase(place);
  if (must_follow) launch_chores(chores);
  work.launch(work);
}

void Queue::launch_chores(size_t count) {
  while (count > 0) {
    const size_t taken = std::min<size_t>(count, most_chores);
    std::vector<Chore> chores;
    double bytes = 0;
    size_t since_wait = 0;
    for (size_t i = 0; i < taken; ++i) {
      const Work& work = waiting_[i];
      Chore& chore = chores.emplace_back(work.chore.value_or(Chore{}));
      for (size_t j = since_wait; j < i && !chore.waits; ++j)
        chore.waits = conflict(waiting_[j], work);
      if (chore.waits) since_wait = i;
      for (const Array& x : work.reads) bytes += bytes_of(x);
      bytes += bytes_of(work.writes[0]);
    }
    run_chores(chores, bytes);
    waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<int64_t>(taken));
    count -= taken;
  }
}

bool Queue::has_other_users(const Array& x, size_t head, size_t later) const {
  const std::shared_ptr<void> block = block_at(x.data);
  const auto holds = [&](size_t i) { return std::ranges::count(waiting_[i].blocks, block); };
  return block.use_count() != 1 + holds(head) + holds(later);
}

// What `later` needs from between the two must go first, and so must not need `head`.
bool Queue::join(size_t& head, size_t later, Work joined) {
  std::vector<size_t> needed = {later};
  for (size_t i = later - 1; i > head; --i) {
    if (std::ranges::none_of(needed, [&](size_t j) { return conflict(waiting_[i], waiting_[j]); }))
      continue;
    if (conflict(waiting_[head], waiting_[i])) return false;
    needed.push_back(i);
  }
  hold_blocks(joined);
  std::vector<Work> before, after;
  for (size_t i = head + 1; i < later; ++i)
    (std::ranges::count(needed, i) != 0 ? before : after).push_back(std::move(waiting_[i]));
  waiting_.erase(waiting_.begin() + static_cast<int64_t>(later));
  std::ranges::move(before, waiting_.begin() + static_cast<int64_t>(head));
  head += before.size();
  waiting_[head] = std::move(joined);
  std::ranges::move(after, waiting_.begin() + static_cast<int64_t>(head) + 1);
  return true;
}

}  // namespace clearhead::gpu
