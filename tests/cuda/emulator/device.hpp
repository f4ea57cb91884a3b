// What the parts of the emulator share.
#pragma once

#include <cuda_runtime.h>

#include "tests/cuda/emulator/emulator.hpp"

namespace emulator {

// memory.cpp
void* allocate(size_t bytes);  // null when the card is full
bool release(void* block);
bool within_one_block(const void* address, size_t bytes);
void set_accessible(bool accessible);

// threads.cpp. Runs every thread of a launch, and returns what went wrong, or null.
const char* run_grid(const cudaLaunchConfig_t& config, const Settings& schedule,
                     const std::function<void()>& thread);

// These are for a running kernel. A fault abandons the launch, and does not return.
void fault(const char* reason);
int lane_number();
const Settings& launch_settings();
// Waits for the whole warp. Then `operation` is called once, with what each lane has brought.
using WarpOperation = void (*)(void* const* lanes);
void as_one_warp(WarpOperation operation, void* mine);
// The block's shared memory: what its launch asked for, and then room for translated kernels' own.
char* shared_window();
constexpr size_t static_shared_start = 232 << 10,
                 shared_window_bytes = static_shared_start + (512 << 10);
bool is_in_dynamic_shared_memory(const void* address, size_t bytes);

// runtime.cpp. A task returns what went wrong, or null.
using Task = std::function<const char*()>;
cudaError_t enqueue(cudaStream_t stream, Task task);
// For another stream than the first: `finish` runs when the first has waited for it.
cudaError_t enqueue_beside(cudaStream_t stream, Task start, Task finish);
bool capturing();

}  // namespace emulator
