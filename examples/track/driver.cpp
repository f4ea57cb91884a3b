// The program that holds a student's code. It uses the standard library alone, and is compiled
// after the stages, with -DSTAGE=N for the last of them.
//
//   driver REQUEST ANSWER
#include <atomic>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <new>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "../course/message.hpp"
#include "requests.hpp"

namespace {

std::atomic<size_t> bytes_held = 0;
size_t peak_bytes = 0;

}  // namespace

#if STAGE >= 12
// Stage 12 is about memory, so each block is counted, and starts with its size. These are not
// inlined, or the compiler would pair malloc with delete.
constexpr size_t header_bytes = alignof(std::max_align_t);

[[gnu::noinline]] void* operator new(size_t bytes) {
  void* block = std::malloc(header_bytes + bytes);
  if (block == nullptr) throw std::bad_alloc();
  *static_cast<size_t*>(block) = bytes;
  peak_bytes = std::max(peak_bytes, bytes_held += bytes);
  return static_cast<char*>(block) + header_bytes;
}
[[gnu::noinline]] void operator delete(void* data) noexcept {
  if (data == nullptr) return;
  void* block = static_cast<char*>(data) - header_bytes;
  bytes_held -= *static_cast<size_t*>(block);
  std::free(block);
}
[[gnu::noinline]] void operator delete(void* data, size_t /*bytes*/) noexcept {
  operator delete(data);
}
#endif

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
#ifdef __GLIBC__  // keeps freed arrays, which it would otherwise ask the system for on every step
  mallopt(M_MMAP_THRESHOLD, 1 << 24);
  mallopt(M_TRIM_THRESHOLD, 1 << 28);
#endif
  // So that what a student printed before a crash is not lost.
  static_cast<void>(std::setvbuf(stdout, nullptr, _IONBF, 0));
  try {
    auto [op, inputs] = course::read_message<Array>(argv[1]);
    Message answer = answer_to(op, std::move(inputs));
    answer["peak_bytes"] = one_number(static_cast<double>(peak_bytes));
    course::write_message<Array>(argv[2], {"", answer});
  } catch (const std::exception& error) {
    course::write_message<Array>(argv[2], {error.what()});
  }
} catch (const std::exception&) {
  return 1;
}
