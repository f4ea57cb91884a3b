// Every call of cuda_backend() becomes a Work. Inside a replayable step it waits in a Queue, and
// outside one it is launched at once.
#pragma once

#include "cuda/schedule/work.hpp"

namespace clearhead::gpu {

void schedule(Work work);

// Runs `step`, and shows `watcher` what each Work in it writes, just after it has been scheduled.
void watch_writes(const std::function<void(const Array&)>& watcher,
                  const std::function<void()>& step);

}  // namespace clearhead::gpu
