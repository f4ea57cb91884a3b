// Where a command computes.
#pragma once

#include "cuda/cuda.hpp"
#include "lab/records/setting.hpp"
#include "lab/support/data_format.hpp"

namespace clearhead {

struct MachineSettings {
  Settings table();
  // Sets the threads and starts the device, so that a missing GPU is reported before any work.
  void apply();
  IdleFlags idle_flags(bool is_all_f32 = false) const;

  Device device = Device::cpu;
  int64_t threads = 0;  // all that are available
  bool tf32 = false;
  gpu::AttentionForm cuda_attention = gpu::AttentionForm::automatic;
};

}  // namespace clearhead
