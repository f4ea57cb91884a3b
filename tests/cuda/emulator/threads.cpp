// Runs a kernel with a fibre for each thread, one block at a time.
//
// The schedule is as unfair as CUDA allows. A thread runs until it has to wait, and a warp runs all
// the way to its next __syncthreads() before another starts. So where a barrier is missing, the
// reader gets there before the writer, in this order of threads or in the reverse.
#include <algorithm>
#include <deque>
#include <span>
#include <vector>

#include "tests/cuda/emulator/device.hpp"
#include "tests/cuda/emulator/fibre.hpp"

namespace clearhead::gpu {
alignas(
    32) thread_local char shared_memory[emulator::shared_window_bytes];  // which kernels declare
                                                                         // extern __shared__
}

namespace emulator {
namespace {

constexpr int warp_lanes = 32;

enum class State : std::uint8_t {
  ready,
  at_shuffle,
  at_ballot,
  at_warp_barrier,
  at_operation,
  at_barrier,
  done
};

// On its way to shared memory.
struct Copy {
  void* to;
  const void* from;
  int bytes;
};

struct Thread {
  Fibre fibre;
  dim3 index;
  int lane = 0;
  State state = State::done;
  // What it waits for, and with.
  Barrier barrier;
  unsigned lanes = 0, offered = 0, received = 0;
  int partner = 0;
  WarpOperation operation = nullptr;
  void* operands = nullptr;
  std::vector<Copy> copies;
};

struct Launch {
  const std::function<void()>* body = nullptr;
  const Settings* schedule = nullptr;
  size_t shared_bytes = 0;
  Thread* current = nullptr;
  const char* fault = nullptr;
};

Launch running;

void wait_as(State state) {
  running.current->state = state;
  running.current->fibre.pause();
}

[[noreturn]] void thread_main() {
  for (;;) {
    (*running.body)();
    wait_as(State::done);
  }
}

// The i-th of `count` things to run.
size_t in_order(size_t i, size_t count) { return running.schedule->reversed ? count - 1 - i : i; }

using Threads = std::span<Thread* const>;

// If all the lanes that `leader` names have reached the same operation, completes it.
bool complete_warp_operation(Threads warp, const Thread& leader) {
  const State state = leader.state;
  const unsigned lanes = leader.lanes;
  unsigned votes = 0;
  for (unsigned rest = lanes; rest != 0; rest &= rest - 1) {
    const unsigned lane = __builtin_ctz(rest);
    if (lane >= warp.size() || warp[lane]->state != state || warp[lane]->lanes != lanes)
      return false;
    votes |= (warp[lane]->offered & 1U) << lane;
  }
  if (state == State::at_operation) {
    void* operands[warp_lanes];
    for (int lane = 0; lane < warp_lanes; ++lane) {
      if (warp[lane]->operation != leader.operation) return false;
      operands[lane] = warp[lane]->operands;
    }
    leader.operation(operands);
  }
  if (state == State::at_warp_barrier) observed().barriers.insert(leader.barrier);
  for (unsigned rest = lanes; rest != 0; rest &= rest - 1) {
    Thread& thread = *warp[__builtin_ctz(rest)];
    thread.received = state == State::at_shuffle ? warp[thread.partner]->offered : votes;
    thread.state = State::ready;
  }
  return true;
}

bool waits_for_warp(const Thread* thread) {
  return thread->state != State::ready && thread->state < State::at_barrier;
}

// Until every lane has finished or reached a __syncthreads().
const char* run_warp(Threads warp) {
  for (bool progress = true; progress;) {
    for (size_t i = 0; i < warp.size(); ++i) {
      running.current = warp[in_order(i, warp.size())];
      if (running.current->state != State::ready) continue;
      threadIdx = running.current->index;
      running.current->fibre.resume();
      if (running.fault != nullptr) return running.fault;
    }
    progress = false;
    for (const Thread* thread : warp) {
      if (waits_for_warp(thread) && complete_warp_operation(warp, *thread)) progress = true;
    }
  }
  for (const Thread* thread : warp) {
    if (waits_for_warp(thread)) return "a lane waits for one that never joins it";
  }
  return nullptr;
}

const char* run_block(Threads block) {
  for (Thread* thread : block) {
    thread->state = State::ready;
    thread->copies.clear();
  }
  const size_t warps = (block.size() + warp_lanes - 1) / warp_lanes;
  for (const Thread& first = *block[0];;) {
    for (size_t i = 0; i < warps; ++i) {
      const Threads rest = block.subspan(in_order(i, warps) * warp_lanes);
      const Threads warp = rest.first(std::min<size_t>(rest.size(), warp_lanes));
      if (const char* reason = run_warp(warp)) return reason;
    }
    unsigned any_vote = 0;
    for (const Thread* thread : block) {
      const bool together =
          thread->state == first.state &&
          (first.state == State::done || thread->barrier.line == first.barrier.line);
      if (!together) return "only some threads of a block reached a __syncthreads()";
      any_vote |= thread->offered;
    }
    if (first.state == State::done) return nullptr;
    observed().barriers.insert(first.barrier);
    for (Thread* thread : block) {
      thread->received = any_vote;
      thread->state = State::ready;
    }
  }
}

std::vector<Thread*> threads_of(dim3 size) {
  static std::deque<Thread> pool;
  std::vector<Thread*> block(size_t{size.x} * size.y * size.z);
  for (unsigned i = 0; i < block.size(); ++i) {
    if (i == pool.size()) pool.emplace_back().fibre.restart(thread_main);
    block[i] = &pool[i];
    block[i]->index = {i % size.x, i / size.x % size.y, i / size.x / size.y};
    block[i]->lane = static_cast<int>(i % warp_lanes);
  }
  return block;
}

unsigned meet_lanes(State operation, unsigned lanes, unsigned offered, int partner) {
  Thread& thread = *running.current;
  if ((lanes >> thread.lane & lanes >> partner & 1U) == 0) fault("a lane is outside its own mask");
  thread.lanes = lanes;
  thread.offered = offered;
  thread.partner = partner;
  wait_as(operation);
  return thread.received;
}

// False for the barrier that a test has chosen to leave out.
bool arrive_at(const char* file, int line) {
  const Barrier& omitted = running.schedule->omitted_barrier;
  running.current->barrier = {file, line};
  return line != omitted.line || file != omitted.file;
}

}  // namespace

const char* run_grid(const cudaLaunchConfig_t& config, const Settings& schedule,
                     const std::function<void()>& thread) {
  running = {.body = &thread, .schedule = &schedule, .shared_bytes = config.dynamicSmemBytes};
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  const std::vector<Thread*> block = threads_of(blockDim);
  // A block finds its dynamic shared memory full of NaN, and must leave what follows untouched.
  const size_t asked = config.dynamicSmemBytes, watched = 256;
  char* shared = clearhead::gpu::shared_memory;
  const size_t blocks = size_t{gridDim.x} * gridDim.y * gridDim.z;
  for (size_t i = 0; i < blocks; ++i) {
    const auto number = static_cast<unsigned>(in_order(i, blocks));
    blockIdx = {number % gridDim.x, number / gridDim.x % gridDim.y, number / gridDim.x / gridDim.y};
    memset(shared, 0xFF, asked + watched);
    if (const char* reason = run_block(block)) {
      for (Thread* abandoned : block) abandoned->fibre.restart(thread_main);
      return reason;
    }
    if (std::count(shared + asked, shared + asked + watched, '\xFF') != watched) {
      return "a block wrote past the end of its shared memory";
    }
  }
  return nullptr;
}

void fault(const char* reason) {
  running.fault = reason;
  wait_as(State::done);
}

int lane_number() { return running.current->lane; }

const Settings& launch_settings() { return *running.schedule; }
char* shared_window() { return clearhead::gpu::shared_memory; }

bool is_in_dynamic_shared_memory(const void* address, size_t bytes) {
  return address >= shared_window() &&
         static_cast<const char*>(address) + bytes <= shared_window() + running.shared_bytes;
}

void as_one_warp(WarpOperation operation, void* mine) {
  running.current->operation = operation;
  running.current->operands = mine;
  meet_lanes(State::at_operation, ~0U, 0, 0);
}

}  // namespace emulator

// A copy spoils its destination at once, and arrives only when it is waited for.
void ptx::copy_async(void* to, const void* from, int bytes) {
  using namespace emulator;
  if (launch_settings().capability < 80) fault("cp.async needs sm_80");
  if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % 16 != 0)
    fault("cp.async is not aligned to 16 bytes");
  if (!is_in_dynamic_shared_memory(to, 16) || bytes > 16 || !within_one_block(from, bytes))
    fault("cp.async is out of bounds");
  memset(to, 0xFF, 16);
  running.current->copies.push_back({to, from, bytes});
}

void ptx::wait_for_copies() {
  using namespace emulator;
  if (launch_settings().slip == Settings::Slip::no_wait_for_copies) return;
  for (const Copy& copy : running.current->copies)
    memcpy(memset(copy.to, 0, 16), copy.from, copy.bytes);
  running.current->copies.clear();
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the names are CUDA's
using emulator::State;

int __syncthreads_or(bool vote, const char* file, int line) {
  if (!emulator::arrive_at(file, line)) return vote ? 1 : 0;
  emulator::running.current->offered = vote ? 1 : 0;
  emulator::wait_as(State::at_barrier);
  return static_cast<int>(emulator::running.current->received);
}

void __syncthreads(const char* file, int line) { __syncthreads_or(false, file, line); }

void __syncwarp(const char* file, int line) {
  if (emulator::arrive_at(file, line)) emulator::meet_lanes(State::at_warp_barrier, ~0U, 0, 0);
}

unsigned __shfl_xor_sync(unsigned lanes, unsigned value, int bits) {
  return emulator::meet_lanes(State::at_shuffle, lanes, value, emulator::lane_number() ^ bits);
}

unsigned __ballot_sync(unsigned lanes, bool vote) {
  return emulator::meet_lanes(State::at_ballot, lanes, vote ? 1 : 0, emulator::lane_number());
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
